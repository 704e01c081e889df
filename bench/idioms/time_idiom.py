"""Times one everyday Python construct once it is warm, and prints the nanoseconds per pass.

The time is this thread's CPU time in the fastest batch, which leaves out warm-up and compiling.
"""

import argparse
import time

from constructs import IDIOMS, Idiom

PASSES = 20000


def measure(idiom: Idiom, seconds: float) -> float:
    best, end = float("inf"), time.thread_time() + seconds
    while True:
        start = time.thread_time()
        idiom(PASSES)
        now = time.thread_time()
        best = min(best, now - start)
        if now >= end:
            return best / PASSES * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("name", nargs="?", choices=IDIOMS, metavar="NAME")
    action.add_argument("--list", action="store_true", help="print the names of the idioms")
    parser.add_argument("--seconds", type=float, default=0.7, help="CPU time to repeat it for")
    args = parser.parse_args()
    if args.list:
        print(*IDIOMS, sep="\n")
    else:
        print(f"{measure(IDIOMS[args.name], args.seconds):.3f}")


if __name__ == "__main__":
    main()
