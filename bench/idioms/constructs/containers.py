"""Making, walking and sorting small records and collections."""

import collections
import dataclasses

from constructs.samples import TABLE, WORDS


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int = 0


Pair = collections.namedtuple("Pair", "a b")


def idiom_frozen_dataclass(n: int) -> None:
    for i in range(n):
        Point(i).x


def idiom_named_tuple(n: int) -> None:
    for i in range(n):
        Pair(i, 1).a


def idiom_enumerate_zip_items(n: int) -> None:
    for _ in range(n):
        for _, (_a, _b) in enumerate(zip(WORDS, WORDS)):  # noqa: B905
            pass
        for _k, _v in TABLE.items():
            pass


def idiom_small_dict(n: int) -> None:
    for i in range(n):
        d = {"id": i, "name": "x"}
        d["seen"] = d.get("id")


def idiom_sort_with_key(n: int) -> None:
    for _ in range(n):
        sorted(WORDS, key=lambda w: w[1])
