"""Measures what jitd costs and gains the workers of real servers.

Each server runs twice at one time, stock and with jitd, and the two get the same batches of work in
turns. CPU time is that of all its processes since their start, and so includes all compiling.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from servers.kinds import KINDS, Kind, Work

HERE = Path(__file__).resolve().parent
BATCHES = 200


@dataclass
class Server:
    process: psutil.Process
    work: Work
    cpu_after_batch: list[float] = field(default_factory=list)

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self.processes())

    def mebibytes(self) -> float:
        """A page that several processes share is divided among them."""
        return float(sum(process.memory_full_info().pss for process in self.processes()) / 2**20)

    def cpu_of_last_quarter(self) -> float:
        return self.cpu_after_batch[-1] - self.cpu_after_batch[-1 - BATCHES // 4]


@contextlib.contextmanager
def started(kind: Kind, has_jit: bool) -> Iterator[Server]:
    environment = os.environ | {"PYTHONPATH": str(HERE), "JITD_PYTHON": str(int(has_jit))}
    with tempfile.TemporaryDirectory() as folder, kind.set_up(Path(folder), has_jit) as set_up:
        command, connect = set_up
        with subprocess.Popen(command, cwd=folder, env=environment, process_group=0) as process:
            try:
                for _ in range(600):
                    with contextlib.suppress(ConnectionError):
                        work = connect()
                        break
                    time.sleep(0.1)
                else:
                    raise SystemExit(f"{command[0]} does not answer")
                yield Server(psutil.Process(process.pid), work)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def compare(name: str, kind: Kind, scale: float) -> str:
    batch = max(1, round(kind.jobs * scale / BATCHES))
    with started(kind, False) as stock, started(kind, True) as jitd:
        for _ in range(BATCHES):
            if stock.work(batch) != jitd.work(batch):
                raise SystemExit(f"{name} answers differently with jitd")
            for server in stock, jitd:
                server.cpu_after_batch.append(server.cpu_seconds())
        memory = [server.mebibytes() / kind.workers for server in (stock, jitd)]
    pairs = enumerate(zip(stock.cpu_after_batch, jitd.cpu_after_batch, strict=True))
    ahead_from = max((index + 1 for index, (old, new) in pairs if new >= old), default=0)
    break_even = "never"
    if ahead_from < BATCHES:
        seconds = stock.cpu_after_batch[ahead_from] / kind.workers
        break_even = f"{(ahead_from + 1) * batch // kind.workers:,} jobs, {seconds:.1f} s"
    cells = [
        name,
        f"{BATCHES * batch // kind.workers:,}",
        f"{jitd.cpu_after_batch[-1] / stock.cpu_after_batch[-1]:.2f}",
        f"{jitd.cpu_of_last_quarter() / stock.cpu_of_last_quarter():.2f}",
        break_even,
        f"{memory[0]:.0f} + {memory[1] - memory[0]:.0f} MiB",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=KINDS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of jobs")
    args = parser.parse_args()
    print("| server | jobs | CPU in all | CPU at the end | breaks even after | memory |")
    print("|---|---|---|---|---|---|")
    for name in args.names:
        print(compare(name, KINDS[name], args.scale), flush=True)


if __name__ == "__main__":
    main()
