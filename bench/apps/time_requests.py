"""Warms the service up, and prints a digest of its responses and the nanoseconds per request.

The time is the CPU time of all threads, so it includes any compiling that goes on after warm-up.
"""

import argparse
import asyncio
import hashlib
import time
from itertools import islice
from random import Random

from service.api import app
from service.asgi import call_each
from service.traffic import requests

# Requests are made and responses are hashed between batches, off the clock.
BATCH = 100


async def measure(warm_up: int, timed: int) -> tuple[str, float]:
    traffic, digest = requests(Random(0)), hashlib.sha256()

    async def serve(count: int) -> int:
        nanoseconds, remaining = 0, islice(traffic, count)
        while batch := list(islice(remaining, BATCH)):
            start = time.process_time_ns()
            bodies = await call_each(app, batch)
            nanoseconds += time.process_time_ns() - start
            digest.update(repr(bodies).encode())
        return nanoseconds

    await serve(warm_up)
    nanoseconds = await serve(timed)
    return digest.hexdigest(), nanoseconds / timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-up", type=int, required=True, help="requests that are not timed")
    parser.add_argument("--timed", type=int, required=True, help="requests that follow those")
    args = parser.parse_args()
    if args.warm_up < 0 or args.timed < 1:
        parser.error("--warm-up must be at least 0, and --timed at least 1")
    print(*asyncio.run(measure(args.warm_up, args.timed)), sep="\n")


if __name__ == "__main__":
    main()
