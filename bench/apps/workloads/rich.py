"""Lays out a table for a terminal."""

import io

from rich.console import Console
from rich.table import Table

from inputs import Step, records

STEPS = 30


def work(step: Step) -> object:
    table, out = Table("id", "name", "price", "tags"), io.StringIO()
    for x in records(step.chance, 250):
        table.add_row(str(x["id"]), f"[bold]{x['name']}[/]", str(x["price"]), " ".join(x["tags"]))
    Console(file=out, width=60, force_terminal=True).print(table)
    return out.getvalue()
