"""Prints what `luajit -ljitd` adds to the CPU time of the real Lua programs.

    python3 bench/scaling/luajit_module.py ../sources

LuaJIT must find the module, as docs/luajit.md says. Two sources of error are larger than the
cost itself. The machine's speed drifts, so the two runs of a pair share one core at one time.
And loading any module moves a program's objects and its collections, which can change its time
by 5% in every run alike. So each run first scatters its heap, and draws the size, from 1 to
8 MiB, at which its next collection starts.
"""

import argparse
import math
import os
import random
import statistics
import subprocess
from pathlib import Path

APPS = Path(__file__).parent.with_name("lua_apps")
SCATTER = """
math.randomseed({seed})
package.ballast = {{}}
for index = 1, math.random(3000) do
  package.ballast[math.random(index)] = ("x"):rep(math.random(500)) .. index
end
collectgarbage()
local pause = collectgarbage("setpause", 100 * 1024 * 8 ^ math.random() / collectgarbage("count"))
collectgarbage()
collectgarbage("setpause", pause)
package.path = "./?.lua;" .. package.path
"""


def start(app: str, sources: Path, *options: str) -> int:
    scatter = SCATTER.format(seed=random.getrandbits(30))
    arguments = ["luajit", "-e", scatter, *options, "run_app.lua", app, str(sources)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    return os.posix_spawnp("luajit", arguments, os.environ, file_actions=quiet)


def cpu_time(pid: int) -> float:
    _, status, usage = os.wait4(pid, 0)
    if status != 0:
        raise SystemExit("a run of luajit has failed")
    return usage.ru_utime + usage.ru_stime


def log_ratio(app: str, sources: Path) -> float:
    plain, with_module = start(app, sources), start(app, sources, "-ljitd")
    return math.log(cpu_time(with_module) / cpu_time(plain))


def main() -> None:
    parser = argparse.ArgumentParser(description="What `luajit -ljitd` costs.")
    parser.add_argument("sources", type=Path, help="the checkouts, as for `jitd-bench lua-apps`")
    parser.add_argument("--pairs", type=int, default=100)
    options = parser.parse_args()
    sources = options.sources.resolve()
    os.chdir(APPS)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    means, errors = [], []
    for app in subprocess.check_output(["luajit", "run_app.lua", "--list"], text=True).split():
        ratios = [log_ratio(app, sources) for _ in range(options.pairs)]
        means.append(statistics.mean(ratios))
        errors.append(statistics.stdev(ratios) / math.sqrt(len(ratios)))
        print(f"{app:12}{means[-1]:+.1%} ± {errors[-1]:.1%}", flush=True)
    print(f"{'mean':12}{statistics.mean(means):+.1%} ± {math.hypot(*errors) / len(errors):.1%}")


if __name__ == "__main__":
    main()
