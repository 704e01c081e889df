"""Exceptions and `with` blocks."""

import contextlib
from collections.abc import Iterator
from typing import Literal, Self

from constructs.samples import TABLE


class Model:
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> Literal[False]:
        return False


def lookup(key: str) -> int:
    try:
        return TABLE[key]
    except KeyError:
        return 0


def checked(i: int) -> int:
    if i % 64 == 0:
        raise ValueError(i)
    return i


@contextlib.contextmanager
def scope() -> Iterator[int]:
    yield 1


def idiom_missing_key(n: int) -> None:
    for i in range(n):
        lookup("order" if i & 7 else "none")


def idiom_callee_that_raises(n: int) -> None:
    for i in range(n):
        try:
            checked(i)
        except ValueError:
            pass


def idiom_with_block(n: int) -> None:
    model = Model()
    for _ in range(n):
        with model:
            pass


def idiom_context_manager(n: int) -> None:
    for _ in range(n):
        with scope():
            pass
