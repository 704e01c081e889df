"""The JIT of a driver's process. There is none unless `JITD` is set."""

import os
import sys


def enable() -> None:
    """Drivers call this once the tests are loaded: to compile the imports takes many seconds."""
    if "JITD" in os.environ:
        import jitd

        jitd.enable()


def count_compiles() -> int:
    jitd = sys.modules.get("jitd")
    return jitd.stats().get("compiles", 0) if jitd else 0
