"""The computation behind the guided story: one run and one simulation on the built-in digits."""

from dataclasses import replace

from sslcore.api import background
from sslcore.config import TrainConfig, resolve
from sslcore.data.realism import Realism
from sslcore.experiments.records import StudyRecord
from sslcore.experiments.simulation import Simulation
from sslcore.scheduler import Priority, Scheduler
from sslcore.training.provenance import code_key
from sslcore.training.setup import run_is_outdated
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status

DATA = "digits"
SETTINGS = TrainConfig("fixmatch", budget=40, steps=700)
STRATEGY, QUICK_METHOD = ("auto", "blended-propagation")  # a graph is quick enough to train dozens of times
BUDGETS, SEEDS = [10, 20, 40, 100], 3


def story_run(project: Project, runs: list[Run], scheduler: Scheduler) -> Run:
    """An earlier telling's run, if the labels and the code are the same, or else a new one."""
    config = resolve(SETTINGS, project.data)
    wanted = config, SETTINGS.budget, code_key(config)
    for run in runs:
        is_same = (replace(run.config, device=config.device), run.budget, run.code) == wanted
        is_plain = not (run.realism or run.revealed_rows or run.source_domain)
        is_whole = run.status.is_active or run.status == Status.FINISHED
        if is_same and is_plain and is_whole and not run_is_outdated(run, project):
            return run
    return background.train(scheduler, project, SETTINGS).run


def story_simulation(project: Project, scheduler: Scheduler) -> StudyRecord:
    simulation = Simulation(project, [STRATEGY], BUDGETS, SEEDS, TrainConfig(QUICK_METHOD), Realism())
    if not all(map(simulation.record.is_done, simulation.record.trials)):
        background.conduct(scheduler, simulation, priority=Priority.IDLE)
    return simulation.record
