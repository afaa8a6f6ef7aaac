"""The model behind the Annotate page, which follows the labels in a background thread."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sslcore.annotation.model import AnnotationModel
from sslcore.config import TrainConfig
from sslcore.data.dataset import UNLABELLED, Role
from sslcore.diagnostics.metrics import Score, has_uneven_classes
from sslcore.diagnostics.review import PoolPredictions
from sslcore.errors import UserError
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.layout import Projector
from sslcore.neighbors.search import nearest
from sslcore.neighbors.umap_process import UMAP
from sslcore.scheduler import Priority, Scheduler, Task
from sslcore.strategies import STRATEGIES
from sslcore.strategies.context import QueryContext
from sslcore.strategies.picking import Pick, pick
from sslcore.training.learner import FittedModel
from sslcore.training.maps import draw_picks
from sslcore.workspace.annotations import Annotations
from sslcore.workspace.frames import Frame
from sslcore.workspace.project import Project

QUEUE_LENGTH = 48  # enough for a fast typist to outrun the model
COMPARED_PICKS = 24
PINNED = 5  # picks that the person can already see, which must not move under their fingers
COMPARED = ("margin", "entropy", "k-center", "badge", "typiclust", "maxherding")
AGREEMENT_NEIGHBOURS = 6
CURVE_POINTS = 8
PAUSE_SECONDS = 1.0
FIRST_EMBEDDED = 48


@dataclass(frozen=True, eq=False)
class SessionState:
    """What is known for one revision of the labels. Rows of picks count within its pool."""

    annotations: Annotations
    fitted: FittedModel
    score: Score
    strategy: str
    picks: list[Pick]
    waiting: int = 0  # images that the backbone has yet to see, and that are set aside until then
    frame: Frame | None = None
    agreeing: dict[int, list[str]] | None = None  # per picked image: other strategies that chose it or a neighbour
    curve: list[Score] | None = None
    outcome: PoolPredictions | None = None

    @property
    def is_partial(self) -> bool:
        return bool(self.waiting or self.annotations.data.unread)

    @property
    def has_uneven_classes(self) -> bool:
        data = self.annotations.data
        return has_uneven_classes(data.labels[data.test], data.labels[data.pool])


class AnnotationSession(Task):
    """It is stopped when another takes over."""

    noun = "annotation model"

    def __init__(self, project: Project, scheduler: Scheduler, mode: str | None = None, strategy: str = "auto") -> None:
        super().__init__()
        self.project, self.scheduler, self.strategy = project, scheduler, strategy
        self.settings = TrainConfig(mode=mode)
        self.state: SessionState | None = None
        self._model: AnnotationModel | None = None
        self._projector = Projector()
        self._done: object = None

    @property
    def is_busy(self) -> bool:
        return self in self.scheduler

    @property
    def is_settled(self) -> bool:
        return self._wanted() == self._done

    @property
    def backbone(self) -> str | None:
        return self._model.config.pretrained_name if self._model else None

    def refresh(self) -> None:
        """Catch up with the labels in the background. Returns at once, and is cheap when nothing is new."""
        if not self.is_settled and not self.is_stopping:
            self.scheduler.submit(self, Priority.INTERACTIVE)

    @property
    def inputs(self) -> TensorStore:
        assert self._model is not None
        return self._model.inputs

    def current_state(self) -> SessionState:
        """Waits for a model of the labels as they are now, and of all the images."""
        revision = self.project.revision
        while self.state is None or self.state.annotations.revision < revision or self.state.waiting:
            if self.is_stopping or (self.error and not self.is_busy):
                raise UserError(self.error or "The images have changed. Reload the page.")
            self.refresh()
            time.sleep(0.05)
        return self.state

    def retry(self, mode: str | None = None) -> None:
        self.settings, self._model, self._done = replace(self.settings, mode=mode), None, None

    def _wanted(self) -> object:
        return self.project.revision, self.strategy, UMAP.is_ready(), self.is_stopping

    def work(self) -> None:
        wanted = None
        try:
            while (wanted := self._wanted()) != self._done and not self.is_stopping:
                self.error = None
                # The most urgent stages come first, and the rest are dropped if a new label arrives.
                for state in self._stages():
                    self.state = state
                    if self._wanted() != wanted:
                        break
                else:
                    if self.state and self.state.waiting:
                        self._embed_more(wanted)
                    else:
                        self._done = wanted
        except Exception:
            self._done = wanted  # it is not tried again until something changes
            raise

    def _embed_more(self, wanted: object) -> None:
        """Half as many again, so that refitting stays a small part of the work. A new label cuts it short."""
        assert self._model is not None
        ready = self._model.ready
        goal = max(FIRST_EMBEDDED, 1.5 * ready.sum())
        data = self.project.data

        def enough() -> bool:
            is_outdated = self.state is not None and self._wanted() != wanted
            return (ready.sum() >= goal or is_outdated) and ready[data.pool].any()

        self._model.fill(data.labels, self.tracker, enough)

    def _stages(self) -> Iterator[SessionState]:
        if self._model is None:
            self._model = AnnotationModel(
                self.project.data, self.settings, self.project.workspace.cache, self.tracker, gradually=True
            )
            ready = self._model.ready
            if min(ready[self.project.data.pool].sum(), (~ready).sum()) < FIRST_EMBEDDED:
                self._embed_more(self._wanted())
            self.tracker("Fitting the model", 0, 1)
        annotations, strategy = self.project.annotations(), self.strategy
        if waiting := int((~self._model.ready).sum()):
            roles = np.where(self._model.ready, annotations.data.roles, Role.ASIDE)
            annotations = replace(annotations, data=replace(annotations.data, roles=roles))
        fitted = self._model.fit(annotations.data)
        rejected = annotations.rejected[annotations.data.pool]
        pending = self._pinned(annotations, strategy)
        context = replace(fitted.context, pending=list(pending))
        picks = pick(context, strategy, QUEUE_LENGTH - len(pending), rejected=rejected, earlier_whys=pending)
        state = SessionState(annotations, fitted, fitted.score, strategy, picks, waiting)
        if (last := self.state) and last.annotations.data.classes == annotations.data.classes:
            # The slower parts stay on show until their successors are ready.
            state = replace(state, frame=last.frame, agreeing=last.agreeing, curve=last.curve)
        yield state
        yield (state := replace(state, frame=draw_picks(self._projector, fitted, annotations.data.pool, picks)))
        if waiting:
            return
        for _ in range(10):  # the rest can wait for a pause in the labelling
            time.sleep(PAUSE_SECONDS / 10)
            yield state
        rivals = {}
        for name in compared_with(strategy, context):
            rivals[name] = [each.row for each in pick(fitted.context, name, COMPARED_PICKS, rejected=rejected)]
            yield state
        yield (state := replace(state, agreeing=_agreement(state, rivals)))
        if context.model is None:
            yield replace(state, curve=None)
            return
        curve, flips = [fitted.score], np.zeros(len(rejected), int)
        later = context.model.probabilities.argmax(1)
        for labels in _earlier_labels(annotations):
            earlier = self._model.fit(annotations.data, labels)
            if earlier.context.model is None:
                break
            curve.insert(0, earlier.score)
            guesses = earlier.context.model.probabilities.argmax(1)
            if earlier.score.labels >= fitted.score.labels / 3:
                flips += (guesses != later).numpy()
            later = guesses
            yield state
        yield replace(state, curve=curve, outcome=_pool_predictions(state, flips))

    def _pinned(self, annotations: Annotations, strategy: str) -> dict[int, str]:
        """The pool rows that are on show already, and why each was picked."""
        if self.state is None or self.state.strategy != strategy:
            return {}
        data = annotations.data
        queued = self.state.annotations.data.pool[[each.row for each in self.state.picks]]
        is_open = np.isin(queued, data.pool) & (data.labels[queued] == UNLABELLED) & ~annotations.rejected[queued]
        kept = np.flatnonzero(is_open)[:PINNED]
        return {int(np.searchsorted(data.pool, queued[place])): self.state.picks[place].why for place in kept}


def _pool_predictions(state: SessionState, flips: np.ndarray) -> PoolPredictions:
    data, context = state.annotations.data, state.fitted.context
    return PoolPredictions(
        classes=data.classes,
        paths=np.array(data.paths)[data.pool],
        digests=np.array(data.digests)[data.pool],
        copies=context.copies,
        labels=context.labels,
        truth=data.labels[data.pool],
        embeddings=context.embeddings.numpy(),
        probabilities=context.probabilities.numpy(),
        flips=flips,
    )


def _agreement(state: SessionState, rivals: dict[str, list[int]]) -> dict[int, list[str]]:
    embeddings, rows = state.fitted.context.embeddings, [each.row for each in state.picks[:COMPARED_PICKS]]
    if not rows:
        return {}
    around = nearest(embeddings, embeddings[rows], AGREEMENT_NEIGHBOURS)[1]
    return {
        image: [name for name, chosen in rivals.items() if np.isin(near, chosen).any()]
        for image, near in zip(state.annotations.data.pool[rows].tolist(), around, strict=True)
    }


def compared_with(strategy: str, context: QueryContext) -> list[str]:
    return [name for name in COMPARED if name != strategy and (context.model or not STRATEGIES[name].needs_model)]


def _earlier_labels(annotations: Annotations) -> Iterator[np.ndarray]:
    """The pool's labels as they stood at earlier moments, the latest first. The data's own come in hash order."""
    data = annotations.data
    added = [row for row in annotations.labelled_in_order if data.roles[row] == Role.POOL]
    own = np.setdiff1d(data.pool[data.labels[data.pool] != UNLABELLED], added).tolist()
    order = [*sorted(own, key=data.digests.__getitem__), *added]
    counts = np.rint(len(order) * 0.5 ** (np.arange(1, CURVE_POINTS) / 2)).astype(int)
    for count in np.unique(counts)[::-1]:
        yield np.where(np.isin(data.pool, order[:count]), data.labels[data.pool], UNLABELLED)
