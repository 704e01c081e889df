"""Calls thousands of distinct functions a few times each, so that compiling cannot pay."""

from collections.abc import Callable
from types import FunctionType

FUNCTIONS = 30_000
CALLS = 8


def arithmetic(seed: int) -> int:
    total = 0
    for step in range(6):
        total += (seed + step) * step % 7
    return total


def text(seed: int) -> int:
    words = f"{seed} items in {seed % 9} boxes".split()
    return len("-".join(words).upper())


def containers(seed: int) -> int:
    counts = {key: key * seed for key in (1, 2, 3)}
    return max(counts.values()) + len(counts)


def errors(seed: int) -> int:
    try:
        return 1000 // (seed % 4)
    except ZeroDivisionError:
        return -1


def copy(template: Callable[[int], int], number: int) -> Callable[[int], int]:
    """Gives the copy a code object of its own, without the time that parsing would take."""
    code = template.__code__.replace(co_name=f"{template.__name__}_{number}")
    return FunctionType(code, globals())


def main() -> None:
    templates = [arithmetic, text, containers, errors]
    functions = [copy(templates[n % len(templates)], n) for n in range(FUNCTIONS)]
    checksum = 0
    for _ in range(CALLS):
        for function in functions:
            checksum = (checksum * 31 + function(checksum)) % 1_000_003
    print(checksum)


main()
