"""Active-learning strategies: which images to label next."""

from sslcore.registry import Registry
from sslcore.strategies.base import Strategy

STRATEGIES = Registry("strategy", Strategy, __name__)
