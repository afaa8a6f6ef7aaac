"""The contracts that every built-in method and strategy is held to, for your own as well."""

from collections.abc import Callable, Iterable

from sslcore.errors import plain_words
from sslcore.keywords import public
from sslcore.methods import METHODS
from sslcore.registry import Choice
from sslcore.strategies import STRATEGIES
from sslcore.testing import methods, strategies

__all__ = ["check_method", "check_strategy"]


@public(method="A class, FILE.py, FILE.py:Name or a name.")
def check_method(method: Choice) -> None:
    """Raise an AssertionError that lists what the method gets wrong, if anything. It takes a few seconds.

    >>> sslcore.testing.check_method("poisson")
    """
    _check(METHODS.load(method)[0], methods.CHECKS)


@public(strategy="A class, FILE.py, FILE.py:Name or a name.")
def check_strategy(strategy: Choice) -> None:
    """Raise an AssertionError that lists what the strategy gets wrong, if anything.

    >>> sslcore.testing.check_strategy("margin")
    """
    _check(STRATEGIES.load(strategy)[0], strategies.CHECKS)


def _check(name: str, checks: Iterable[Callable[[str], None]]) -> None:
    faults: dict[str, Exception] = {}  # one mistake can fail every check
    for check in checks:
        try:
            check(name)
        except Exception as error:
            faults.setdefault(plain_words(error), error)
    if faults:
        raise AssertionError("\n- ".join([f"{name} breaks the contract:", *faults])) from next(iter(faults.values()))
