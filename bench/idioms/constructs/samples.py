"""Classes and data that the idioms of several topics use."""

from typing import Any

WORDS = "order ship price total user item north south".split()
TABLE = dict.fromkeys(WORDS, 1)


class Node:
    kind = "node"

    def __init__(self, value: int) -> None:
        self.value = value

    def size(self) -> int:
        return self.value


class Leaf(Node):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
