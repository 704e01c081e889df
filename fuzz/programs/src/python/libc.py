"""Calls to C that hold the GIL, and run none of Python's hooks."""

import ctypes

process = ctypes.PyDLL(None)
fork, exit, finalize_and_exit = process.fork, process.exit, process.Py_Exit
backtrace = process.backtrace
addresses = (ctypes.c_void_p * 4096)()


def outermost_return_address() -> object:
    return addresses[backtrace(addresses, 4096) - 1]
