"""Active-learning strategies: which images to label next."""

from sslcore.parsing import parse_entry
from sslcore.registry import Registry
from sslcore.strategies.base import Strategy

STRATEGIES = Registry("strategy", Strategy, __name__)
DEFAULT_STRATEGY = "auto"


def strategy_for(entry: str) -> Strategy:
    """From its name, which may go on with :parameter=value."""
    name, given = parse_entry(entry)
    return STRATEGIES[name](STRATEGIES[name].Params.resolve(given=given))
