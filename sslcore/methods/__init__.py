"""The methods, and below `pretext` the label-free tasks. Each module defines one, which is named after it."""

from sslcore.methods.base.method import Card, Method
from sslcore.registry import Registry

RECOMMENDED = ("auto", "fixmatch", "freematch", "mean-teacher", "poisson", "supervised")
BASELINE = "supervised"
TRANSFER = "transfer"  # in a comparison: a pretrained backbone, fine-tuned on the labels alone
PRETEXTS = Registry("pretraining task", Method, f"{__name__}.pretext", reserved=None)
METHODS = Registry("method", Method, __name__, reserved=(PRETEXTS, [TRANSFER]))


class Unloaded(Method):
    """Stands in for the plug-in of a stored run, so that the run can be shown without it."""

    gradient_trained = False


def method_named(name: str) -> type[Method]:
    """For a name that a run stored."""
    return next((registry[name] for registry in (PRETEXTS, METHODS) if name in registry), Unloaded)


def card_of(name: str) -> Card:
    found = method_named(name)
    return Card(name, "This method is a plug-in that is not loaded.") if found is Unloaded else found.card


def methods_for_single_images() -> list[str]:
    return [name for name in METHODS if not METHODS[name].learns_from_bags]
