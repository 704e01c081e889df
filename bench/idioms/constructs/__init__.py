"""The idioms, by topic. Each is a function `idiom_NAME(n)` that makes `n` passes of a loop."""

from collections.abc import Callable

from constructs import attributes, calls, containers, control, generators, special_methods, strings

Idiom = Callable[[int], None]

IDIOMS: dict[str, Idiom] = {
    name.removeprefix("idiom_"): function
    for topic in (attributes, calls, special_methods, containers, generators, control, strings)
    for name, function in vars(topic).items()
    if name.startswith("idiom_")
}
