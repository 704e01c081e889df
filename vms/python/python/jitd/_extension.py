"""Loads the native module, if it fits this interpreter."""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from jitd import _native

IN_SUBINTERPRETER = "this is a subinterpreter"

is_loaded = False


def _load() -> "str | None":
    """Returns why there is no JIT here, if there is none."""
    if sys.implementation.name != "cpython" or sys.version_info[:2] not in ((3, 14), (3, 15)):
        return "it needs CPython 3.14 or 3.15"
    if "t" in sys.abiflags:
        return "it needs a CPython with the GIL"
    global _native, is_loaded
    try:
        from jitd import _native
    except ImportError as error:
        if "subinterpreters" in str(error):
            return IN_SUBINTERPRETER
        return f"its extension does not load: {error}"
    is_loaded = True
    posix.register_at_fork(
        before=_native.prepare_to_fork,
        after_in_parent=_native.resume_in_parent,
        after_in_child=_native.resume_in_child,
    )
    mismatch = _native.find_mismatch()
    return mismatch and (
        f"it does not know this CPython's {mismatch};"
        " try a newer jitd, or build it from source with this CPython"
    )


problem = _load()

__all__ = ["IN_SUBINTERPRETER", "_native", "is_loaded", "problem"]
