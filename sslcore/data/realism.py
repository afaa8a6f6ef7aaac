"""The realism checks of Oliver et al. (2018): making tidy benchmark data more like what people have."""

from dataclasses import replace

import numpy as np

from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.data.realism_options import RealismOptions
from sslcore.data.splits import apply_budget
from sslcore.errors import UserError


class Realism(RealismOptions):
    def apply(self, data: Dataset, seed: int) -> Dataset:
        """The same images, with some set aside and the foreign ones unlabelled."""
        if not self.changes():
            return data
        own = len(data.classes) - self.foreign_classes
        if own < 2:
            raise UserError(f"{self.foreign_classes} foreign classes would leave fewer than two to learn.")
        random, is_foreign = np.random.default_rng([seed, 1]), data.labels >= own
        kept_share = np.ones(len(data.classes) + 1)  # the last entry serves unlabelled images
        kept_share[:own] = random.permutation(np.geomspace(1, 1 / self.imbalance, own))
        kept_share[own:-1] = self.foreign_share
        pool = data.pool[random.random(len(data.pool)) < kept_share[data.labels[data.pool]]]
        roles = np.where((data.roles == Role.TEST) & ~is_foreign, Role.TEST, Role.ASIDE)
        roles[random.permutation(pool)[: self.pool_size or None]] = Role.POOL
        labels = np.where(is_foreign, UNLABELLED, data.labels)
        return replace(data, classes=data.classes[:own], labels=labels, roles=roles)

    def answers(self, truth: np.ndarray, classes: int, seed: int) -> np.ndarray:
        """What an annotator who errs at random would say of each image."""
        random = np.random.default_rng([seed, 2])
        errs = (random.random(len(truth)) < self.wrong_labels) & (truth != UNLABELLED)
        return np.where(errs, (truth + random.integers(1, max(classes, 2), len(truth))) % max(classes, 1), truth)

    def reveal(self, truth: np.ndarray, classes: int, budget: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels to train on, and those to validate with. Together they make up the budget."""
        given = apply_budget(truth, budget, seed) != UNLABELLED
        if self.validation and self.validation > given.sum() - classes:
            raise UserError(
                f"A validation set of {self.validation} leaves too few of {given.sum()} labels to train on."
            )
        trained = apply_budget(truth, int(given.sum()) - self.validation, seed) != UNLABELLED
        answers = self.answers(truth, classes, seed)
        return np.where(trained, answers, UNLABELLED), np.where(given & ~trained, answers, UNLABELLED)
