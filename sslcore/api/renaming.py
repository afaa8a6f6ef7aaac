"""A saved run under the class names of today."""

from contextlib import suppress
from dataclasses import replace

from sslcore.api.opening import project_of
from sslcore.errors import UserError
from sslcore.training.setup import classes_today
from sslcore.workspace.catalogue import Catalogue
from sslcore.workspace.history import Action
from sslcore.workspace.run import Run


def with_classes_today(run: Run) -> Run:
    """A copy to predict or export with, not to save. A model outlives its data, and then keeps its own names."""
    # Reading the data can be slow, and is seldom needed.
    owners = (entry for entry in Catalogue(run.workspace).entries() if entry.owns(run.project, run.source))
    if any(Action.RENAME_CLASS in entry.history.actions_since(0) for entry in owners):
        with suppress(UserError, OSError):
            return replace(run, classes=classes_today(run, project_of(run)))
    return run
