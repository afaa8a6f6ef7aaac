"""Doing a study's trials, one after another here or side by side on Ray."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sslcore.config import ResolvedConfig
from sslcore.devices import choose_device
from sslcore.experiments.records import Result, Trial
from sslcore.files import scratch_folder
from sslcore.progress import Progress, Stopped
from sslcore.ray_backend import RayCluster
from sslcore.training.learner import TrainTestData
from sslcore.training.trainer import threads_for


class Work(NamedTuple):
    """One trial, ready to be done here or anywhere."""

    config: ResolvedConfig
    tensors: TrainTestData
    here: Callable[[Progress], list[Result]]
    # Gives a function of a configuration and tensors that needs no file of this machine, and what reads its outcome.
    pack: Callable[[], tuple[Callable[[ResolvedConfig, TrainTestData], Any], Callable[[Any], list[Result]]]]
    drop: Callable[[], None] = lambda: None  # if it was packed and never came back


def attempt(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Stopped:
        raise
    except Exception as error:  # one trial's failure is its result
        return error


Outcomes = Iterable[tuple[Trial, list[Result] | Exception]]


def here(works: Iterable[tuple[Trial, Work | Exception]], progress: Progress) -> Outcomes:
    return ((trial, work if isinstance(work, Exception) else attempt(work.here, progress)) for trial, work in works)


def on_ray(
    address: str, device: str | None, works: Iterable[tuple[Trial, Work | Exception]], progress: Progress
) -> Outcomes:
    cluster = RayCluster(address)
    sent: dict[object, Any] = {}
    flying: dict[Any, tuple[Trial, Work, Callable[[Any], list[Result]]]] = {}

    def land(most_flying: int) -> Outcomes:
        while len(flying) > most_flying:
            progress("Waiting for Ray", 0, 1)
            for task in cluster.finished(list(flying)):
                trial, work, unpack = flying.pop(task)
                outcome = attempt(lambda task=task, unpack=unpack: unpack(cluster.result(task)))
                work.drop()
                yield trial, outcome

    try:
        for trial, work in works:
            if isinstance(work, Exception):
                yield trial, work
                continue
            if (pool := work.tensors.pool) not in sent:
                sent[pool] = cluster.share(work.tensors.to(cluster.HOST))
            function, unpack = work.pack()
            model = work.config.model
            weights = (
                Path(model.embedder.weights).read_bytes() if model.embedder.weights and model.trains_embedder else b""
            )
            arguments = function, work.config, weights, device, sent[pool]
            flying[cluster.submit(_on_worker, *arguments, threads=threads_for(work.config))] = trial, work, unpack
            yield from land(cluster.MOST_FLYING)
        yield from land(0)
    finally:
        for task, (_, work, _) in flying.items():
            cluster.cancel(task)
            work.drop()


def _on_worker(
    work: Callable, config: ResolvedConfig, weights: bytes, device: str | None, tensors: TrainTestData
) -> Any:
    with scratch_folder() as folder:
        if weights:
            (file := folder / "weights.safetensors").write_bytes(weights)
            config = config.with_weights(file)
        chosen = choose_device(device)
        return work(replace(config, device=str(chosen)), tensors.to(chosen))
