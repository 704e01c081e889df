"""Runs one real library at its usual job, and prints a digest of the results.

The digest repeats under PYTHONHASHSEED=0, given the same --sources.
"""

import argparse
import hashlib
import importlib
import pkgutil
import sys
import time

import inputs
import workloads


def run(name: str, scale: float, sources: str) -> tuple[str, list[float]]:
    """Returns the digest, and the seconds that each step took."""
    workload = importlib.import_module(f"workloads.{name}")
    digest, seconds = hashlib.sha256(), []
    for index in range(max(1, int(workload.STEPS * scale))):
        start = time.perf_counter()
        digest.update(repr(workload.work(inputs.Step(index, sources))).encode())
        seconds.append(time.perf_counter() - start)
    return digest.hexdigest(), seconds


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("name", nargs="?", choices=names)
    action.add_argument("--list", action="store_true", help="print the names of the apps")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of steps")
    parser.add_argument(
        "--sources", default=inputs.OWN_LIBRARY, help="the standard library to read as input"
    )
    parser.add_argument(
        "--last-third", action="store_true", help="time the last third of the steps"
    )
    args = parser.parse_args()
    if args.list:
        print(*names, sep="\n")
        return
    digest, seconds = run(args.name, args.scale, args.sources)
    print(digest)
    if args.last_third:
        print(f"last third: {sum(seconds[-len(seconds) // 3 :]):.3f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
