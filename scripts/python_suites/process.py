"""Starts an interpreter, with or without the JIT, and ends it if it hangs."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

# A mode is a value of `JITD`, or this for a CPython that never imports jitd.
STOCK = "stock"


def environment(mode: str) -> dict[str, str]:
    ours = ("JITD", "PYTHON", "PYTEST")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    variables["PYTHONHASHSEED"] = "0"
    if mode != STOCK:
        # A daemon would hand one run's profiles to the next.
        variables["JITD"] = f"socket=no-daemon,{mode}"
    return variables


def complaint(mode: str) -> str:
    """What jitd says if it is missing, cannot start or does not know an option."""
    command = [sys.executable, "-P", "-c", "import jitd; jitd.enable()"]
    return subprocess.run(command, env=environment(mode), capture_output=True, text=True).stderr


async def ends_within(process: asyncio.subprocess.Process, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), seconds)
    return process.returncode is not None


async def supervise(process: asyncio.subprocess.Process, journal: Path, timeout: int) -> str | None:
    """Waits for the leader of a process group, and returns what went wrong, if anything did."""
    try:
        size, idle_seconds = 0, 0
        while not await ends_within(process, 1):
            size_before, size = size, journal.stat().st_size
            idle_seconds = idle_seconds + 1 if size == size_before else 0
            if idle_seconds >= timeout:
                # This has faulthandler log where it hangs.
                process.send_signal(signal.SIGABRT)
                await ends_within(process, 5)
                return f"timed out after {timeout} s"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        status = await process.wait()
    if status < 0:
        return f"crashed ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else None
