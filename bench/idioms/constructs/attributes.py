"""Attribute lookups and class tests, most of them at a site that sees many classes."""

import collections.abc
import enum

from constructs.samples import WORDS, Leaf, Node

NODES = [type(f"N{i}", (Node,), {})(i) for i in range(16)]


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def idiom_many_classes_attribute(n: int) -> None:
    for i in range(n):
        NODES[i & 15].value


def idiom_many_classes_method(n: int) -> None:
    for i in range(n):
        NODES[i & 15].size()


def idiom_isinstance_many_classes(n: int) -> None:
    for i in range(n):
        isinstance(NODES[i & 15], (Leaf, str))


def idiom_isinstance_abc(n: int) -> None:
    for _ in range(n):
        isinstance(WORDS, collections.abc.Mapping)


def idiom_getattr_default(n: int) -> None:
    node = NODES[0]
    for _ in range(n):
        getattr(node, "parent", None), hasattr(node, "kind")


def idiom_enum_value(n: int) -> None:
    for _ in range(n):
        Colour.RED.value, Colour.RED == Colour.BLUE  # type: ignore[comparison-overlap]
