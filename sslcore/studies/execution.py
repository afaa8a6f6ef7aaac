"""Doing a study's cells, one after another here or side by side on Ray."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sslcore.networks.cluster import Cluster
from sslcore.progress import Progress, Stopped
from sslcore.studies.records import Cell, Result
from sslcore.training.material import Material
from sslcore.training.recipe import Recipe
from sslcore.training.trainer import threads_for


class Work(NamedTuple):
    """One cell, ready to be done here or anywhere."""

    recipe: Recipe
    material: Material
    here: Callable[[Progress], list[Result]]
    # Gives a function of the material that needs no file of this machine, and what to do with its outcome.
    pack: Callable[[], tuple[Callable[[Material], Any], Callable[[Any], list[Result]]]]
    drop: Callable[[], None] = lambda: None  # if it was packed and never came back


def attempt(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Stopped:
        raise
    except Exception as error:  # one cell's failure is its result
        return error


Outcomes = Iterable[tuple[Cell, list[Result] | Exception]]


def here(works: Iterable[tuple[Cell, Work | Exception]], progress: Progress) -> Outcomes:
    return ((cell, work if isinstance(work, Exception) else attempt(work.here, progress)) for cell, work in works)


def on_ray(address: str, works: Iterable[tuple[Cell, Work | Exception]], progress: Progress) -> Outcomes:
    cluster = Cluster(address)
    sent: dict[object, Any] = {}
    flying: dict[Any, tuple[Cell, Work, Callable[[Any], list[Result]]]] = {}

    def land(most_flying: int) -> Outcomes:
        while len(flying) > most_flying:
            progress("Waiting for Ray", 0, 1)
            for task in cluster.finished(list(flying)):
                cell, work, unpack = flying.pop(task)
                outcome = attempt(lambda task=task, unpack=unpack: unpack(cluster.result(task)))
                work.drop()
                yield cell, outcome

    try:
        for cell, work in works:
            if isinstance(work, Exception):
                yield cell, work
                continue
            if (pool := work.material.pool) not in sent:
                sent[pool] = cluster.share(work.material.to(cluster.HOST))
            function, unpack = work.pack()
            flying[cluster.submit(function, sent[pool], threads=threads_for(work.recipe))] = cell, work, unpack
            yield from land(cluster.MOST_FLYING)
        yield from land(0)
    finally:
        for task, (_, work, _) in flying.items():
            cluster.cancel(task)
            work.drop()
