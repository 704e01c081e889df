"""Defines hundreds of classes and uses each once, as a framework does when it starts."""

import dataclasses
import enum
import json

MODELS = 400


def use_model(number: int) -> str:
    state = enum.Enum("state", ["NEW", "OPEN", "CLOSED"])
    fields = [(f"field_{number}_{index}", int) for index in range(2 + number % 5)]
    model = dataclasses.make_dataclass(f"Model{number}", fields, order=True)
    first, second = (model(*range(start, start + len(fields))) for start in (0, 1))
    record = dataclasses.asdict(max(first, second))
    return f"{first!r} {state(1 + number % 3).name} {json.dumps(record)}"


for number in range(MODELS):
    print(use_model(number))
