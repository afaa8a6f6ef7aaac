"""The computation behind the guided story: one run and one race on the built-in digits."""

from dataclasses import replace

from sslcore.data.realism import Realism
from sslcore.runs.setup import RUN_CODE, run_is_outdated
from sslcore.scheduler import Scheduler
from sslcore.studies.race import Race
from sslcore.studies.records import Record
from sslcore.training.provenance import code_key
from sslcore.training.recipe import Settings, plan
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status

DATA = "digits"
SETTINGS = Settings("fixmatch", budget=40, steps=700)
STRATEGY, QUICK_METHOD = "auto", "blended-propagation"  # a race trains dozens of times, which a graph does in a moment
BUDGETS, SEEDS = [10, 20, 40, 100], 3


def story_run(project: Project, runs: list[Run], scheduler: Scheduler) -> Run:
    """An earlier telling's run, if the labels and the code are the same, or else a new one."""
    recipe = plan(SETTINGS, project.data)
    wanted = recipe, SETTINGS.budget, code_key(recipe, RUN_CODE)
    for run in runs:
        is_same = (replace(run.recipe, device=recipe.device), run.budget, run.code) == wanted
        is_plain = not (run.realism or run.revealed_rows or run.source_domain)
        is_whole = run.status.is_active or run.status == Status.FINISHED
        if is_same and is_plain and is_whole and not run_is_outdated(run, project):
            return run
    return scheduler.start(project, SETTINGS).run


def story_race(project: Project, scheduler: Scheduler) -> Record:
    race = Race(project, [STRATEGY], BUDGETS, SEEDS, Settings(QUICK_METHOD), Realism())
    if not all(map(race.record.is_done, race.record.cells)):
        scheduler.conduct(race, yields=True)
    return race.record
