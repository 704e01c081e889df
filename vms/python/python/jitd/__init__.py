"""A speculative JIT for stock CPython.

Call `enable()`, run `python -m jitd`, or set `JITD_PYTHON=1`. The variable `JITD` has the options.
"""

from jitd._control import disable, enable, is_enabled, metrics, obstacles, off, on, options, stats
from jitd._hooks import Event, add_hook, remove_hook

__all__ = [
    "Event",
    "add_hook",
    "disable",
    "enable",
    "is_enabled",
    "metrics",
    "obstacles",
    "off",
    "on",
    "options",
    "remove_hook",
    "stats",
]
