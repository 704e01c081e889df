"""Generators and coroutines."""

import asyncio
from collections.abc import Iterator

from constructs.samples import WORDS


def walk(depth: int) -> Iterator[int]:
    yield depth
    if depth:
        yield from walk(depth - 1)


async def reply(i: int) -> int:
    return i


def idiom_generator_expression(n: int) -> None:
    for _ in range(n):
        any(w == "user" for w in WORDS), sum(len(w) for w in WORDS)


def idiom_recursive_generator(n: int) -> None:
    for _ in range(n):
        for _ in walk(3):
            pass


def idiom_awaits(n: int) -> None:
    async def run() -> None:
        for i in range(n):
            await reply(i)

    asyncio.run(run())
