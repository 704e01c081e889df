"""Calls that pass more than positional arguments, and closures."""

import functools
from collections.abc import Callable
from typing import Any

from constructs.samples import Leaf


def keywords(a: int, *, b: int = 1, c: int = 2) -> int:
    return a + b + c


def passes_on(function: Callable[..., int]) -> Callable[..., int]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> int:
        return function(*args, **kwargs)

    return wrapper


decorated = passes_on(keywords)


def idiom_keyword_defaults(n: int) -> None:
    for i in range(n):
        keywords(i, c=3)


def idiom_decorator(n: int) -> None:
    for i in range(n):
        decorated(i, b=2)


def idiom_star_init(n: int) -> None:
    for i in range(n):
        Leaf(value=i)


def idiom_closure(n: int) -> None:
    def make(k: int) -> Callable[[int], int]:
        return lambda x: x + k

    for i in range(n):
        make(i)(1)
