"""Operators, hashing and attribute hooks that are written in Python."""

from typing import Self


class Money:
    cents: int

    def __new__(cls, cents: int) -> Self:
        self = super().__new__(cls)
        self.cents = cents
        return self

    def __add__(self, other: "Money") -> "Money":
        return Money(self.cents + other.cents)

    def __eq__(self, other: "Money") -> bool:  # type: ignore[override]
        return self.cents == other.cents

    def __hash__(self) -> int:
        return hash(self.cents)

    def __len__(self) -> int:
        return 1


class Proxy:
    def __getattr__(self, name: str) -> int:
        return 1


class Field:
    def __get__(self, instance: object, owner: type) -> int:
        return 1


class Model:
    field = Field()


def idiom_new_and_operators(n: int) -> None:
    one = Money(1)
    for _ in range(n):
        one + one == one, len(one)


def idiom_user_hash(n: int) -> None:
    key, table = Money(1), {Money(1): 1}
    for _ in range(n):
        table[key]


def idiom_getattr_hook_and_descriptor(n: int) -> None:
    proxy, model = Proxy(), Model()
    for _ in range(n):
        proxy.name + model.field
