"""The computation behind the guided story: one run and one race on the built-in digits."""

from dataclasses import replace

from sslcore.data.realism import Realism
from sslcore.runs.job import Job
from sslcore.studies.race import Race
from sslcore.studies.records import Record
from sslcore.studies.worker import Worker
from sslcore.training.recipe import Settings, plan
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status

DATA = "digits"
SETTINGS = Settings("fixmatch", budget=40, steps=700)
STRATEGY, QUICK_METHOD = "auto", "poisson"  # a race trains dozens of times, which a graph does in a moment
BUDGETS, SEEDS = [10, 20, 40, 100], 3


def story_run(project: Project, runs: list[Run], worker: Worker) -> Run:
    """An earlier telling's run, or else a new one."""
    recipe = plan(SETTINGS, project.data)
    for run in runs:
        is_same = replace(run.recipe, device=recipe.device) == recipe and run.budget == SETTINGS.budget
        if is_same and not (run.realism or run.reveals) and (run.status.is_active or run.status == Status.FINISHED):
            return run
    worker.submit(job := Job.new(project, SETTINGS))
    return job.run


def story_race(project: Project, worker: Worker) -> Record:
    race = Race(project, [STRATEGY], BUDGETS, SEEDS, Settings(QUICK_METHOD), Realism())
    if not all(map(race.record.is_done, race.record.cells)):
        worker.conduct(race)
    return race.record
