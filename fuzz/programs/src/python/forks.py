"""Forks wherever a program is, so that both processes go on in the same compiled frames.

The child runs a few more rounds, beside its parent. Its report and its exit status become a part of
the parent's log.
"""

import os
from _signal import SIGKILL
from select import select

import libc
import runtime
import tasks
from runtime import TYPE_CHECKING, current, log, may_use

if TYPE_CHECKING:
    from collections.abc import Callable

MAX_FORKS = 2
# A child that takes more seconds has hung.
PATIENCE = 30
MAX_REPORT = 1 << 22

# The PID of each, and the file that it reports to.
children: list[tuple[int, int]] = []


def split(fork: Callable[[], int], rounds: int, end: Callable[[int], object]) -> bool:
    """Returns whether this is the child, which calls `end` after so many rounds."""
    if not may_use("forks", MAX_FORKS):
        return False
    file = os.memfd_create("report")
    if pid := fork():
        children.append((pid, file))
        return False

    def deliver(report: str) -> None:
        os.write(file, report.encode(errors="replace"))
        # Another thread just returns, and the process has to end with its last thread.
        if not tasks.is_on_other_thread():
            end(0)

    children.clear()
    tasks.keep_only_this_thread()
    current.deliver, current.rounds_left, current.is_paced = deliver, rounds, False
    return True


def collect_children() -> None:
    while children:
        pid, file = children.pop(0)
        process = os.pidfd_open(pid)
        if not select([process], [], [], PATIENCE)[0]:
            os.kill(pid, SIGKILL)
        log(("child's status", os.waitpid(pid, 0)[1]))
        log(os.pread(file, MAX_REPORT, 0))
        os.close(process)
        os.close(file)


in_python, in_c = os.fork, libc.fork
exit_at_once, exit_in_c, exit_in_python = os._exit, libc.exit, libc.finalize_and_exit
runtime.before_report.append(collect_children)
