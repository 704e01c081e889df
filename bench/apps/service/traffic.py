"""The requests that the service gets: a cycle of reads, writes and a client's mistakes."""

from collections.abc import Iterator
from random import Random

from inputs import words
from service.asgi import Request
from service.database import ORDERS

# The requests in a cycle. It deletes the order that it creates, so the database does not grow.
CYCLE = 10


def requests(chance: Random) -> Iterator[Request]:
    def any_order() -> str:
        return f"/orders/{chance.randint(1, ORDERS)}"

    def price() -> float:
        return chance.randrange(10000) / 100

    # SQLite gives a new row the highest key plus one.
    new_order = f"/orders/{ORDERS + 1}"
    while True:
        items = [{"name": words(chance, 1), "quantity": chance.randint(1, 9)} for _ in range(3)]
        order = {"name": words(chance, 2), "price": price(), "items": items}
        yield Request("GET", f"/orders?above={chance.randrange(80)}", 200)
        yield Request("GET", any_order(), 200)
        yield Request("POST", "/orders", 201, order)
        yield Request("GET", new_order, 200)
        yield Request("PATCH", any_order(), 200, {"price": price()})
        yield Request("GET", f"/orders?above={chance.randrange(80)}&limit=5", 200)
        yield Request("POST", "/orders", 422, {**order, "price": -1})
        yield Request("GET", any_order(), 200)
        yield Request("DELETE", new_order, 204)
        yield Request("GET", new_order, 404)
