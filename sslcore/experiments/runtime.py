"""How long a configuration will take, judged by the runs that this workspace has seen."""

import statistics
from functools import cached_property

from sslcore.config import ResolvedConfig
from sslcore.methods import METHODS
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run, Status, saved_runs

MOST_CONSULTED = 60
# First guesses, from two ordinary cores: seconds per step by network, and per pool image for a transductive method.
STEP_SECONDS = {"linear": 0.003, "mlp": 0.005, "cnn": 0.02, "cnn-pooled": 0.05, "wrn-28-2": 0.8, "backbone": 1.0}
SOLVER_SECONDS, SAVING_SECONDS = 1e-4, 0.4


class RuntimeEstimator:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def _runs(self) -> list[Run]:
        runs = saved_runs(self._workspace, most=MOST_CONSULTED)
        return [run for run in runs if run.status == Status.FINISHED and run.config.method in METHODS]

    def seconds(self, config: ResolvedConfig, pool_size: int) -> float:
        if not config.method_class.gradient_trained:
            return SAVING_SECONDS + SOLVER_SECONDS * pool_size
        alike = [
            run.train_seconds / run.config.steps
            for run in self._runs
            if (run.config.model, run.config.device) == (config.model, config.device)
            and run.config.method_class.gradient_trained
        ]
        guess = STEP_SECONDS.get("cnn-pooled" if config.pretrain else config.model.trained_part, 0.05)
        return SAVING_SECONDS + config.steps * (statistics.median(alike) if alike else guess)
