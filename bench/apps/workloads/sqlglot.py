"""Parses and optimizes SQL queries, and writes them for PostgreSQL."""

from random import Random

import sqlglot
from sqlglot.optimizer import optimize

from inputs import Step

STEPS = 30
SCHEMA = {table: dict.fromkeys("abcd", "INT") for table in "xyz"}


def query(chance: Random) -> str:
    return (
        f"WITH q AS (SELECT a, SUM(b) AS s FROM x WHERE c > {chance.randrange(99)} GROUP BY a) "
        f"SELECT y.a, q.s, CASE WHEN y.b < {chance.randrange(9)} THEN 1 ELSE 0 END AS f "
        "FROM y JOIN q ON q.a = y.a "
        "WHERE y.d IN (SELECT d FROM z WHERE z.a = y.a) AND (1 = 1 OR y.c = 2) ORDER BY 2"
    )


def work(step: Step) -> object:
    return [
        optimize(sqlglot.parse_one(query(step.chance)), SCHEMA).sql("postgres") for _ in range(12)
    ]
