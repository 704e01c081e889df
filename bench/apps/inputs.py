"""What the apps work on: seeded random data, and files of the standard library."""

import os
from random import Random
from typing import TypedDict

OWN_LIBRARY = os.path.dirname(os.__file__)
MODULES = "argparse typing inspect tarfile difflib ipaddress pdb enum".split()
WORDS = "order ship price total user item north south red blue late early open shut".split()


class Step:
    """The input of one step of an app, which is the same in every run."""

    def __init__(self, index: int, sources: str) -> None:
        self.index = index
        self.chance = Random(index)
        self.source_file = os.path.join(sources, f"{MODULES[index % len(MODULES)]}.py")


class Record(TypedDict):
    id: int
    name: str
    price: float
    tags: list[str]
    open: bool


def words(chance: Random, count: int) -> str:
    return " ".join(chance.choice(WORDS) for _ in range(count))


def records(chance: Random, count: int) -> list[Record]:
    return [
        {
            "id": i,
            "name": words(chance, 2),
            "price": chance.randrange(10000) / 100,
            "tags": words(chance, 3).split(),
            "open": chance.random() < 0.5,
        }
        for i in range(count)
    ]
