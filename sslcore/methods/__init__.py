"""The methods, and below `pretext` the label-free tasks. Each module defines one."""

from sslcore.methods.base import Method
from sslcore.registry import Registry

METHODS = Registry("method", Method, __name__)
PRETEXTS = Registry("pretraining task", Method, f"{__name__}.pretext")
RECOMMENDED = ("auto", "fixmatch", "freematch", "mean-teacher", "poisson", "supervised")
BASELINE = "supervised"


def methods_for_single_images() -> list[str]:
    return [name for name in METHODS if not METHODS[name].learns_from_bags]
