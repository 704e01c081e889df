"""The shop's routes, and the schemas of what they take and return.

Every handler is `async`, since the database never waits. FastAPI would run a plain function in a
thread pool, and the hand-over between threads would be measured too.
"""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from service.database import Item, Order, open_session


class ItemFields(BaseModel):
    name: str
    quantity: int = Field(gt=0)


class NewOrder(BaseModel):
    name: str
    price: float = Field(ge=0)
    items: list[ItemFields]


class StoredOrder(NewOrder):
    id: int


class NewPrice(BaseModel):
    price: float = Field(ge=0)


async def request_session() -> AsyncIterator[Session]:
    with open_session() as session:
        yield session


Database = Annotated[Session, Depends(request_session)]


async def find_order(key: int, session: Database) -> Order:
    order: Order | None = session.get(Order, key)
    if order is None:
        raise HTTPException(404, f"there is no order {key}")
    return order


FoundOrder = Annotated[Order, Depends(find_order)]

app = FastAPI()


@app.get("/orders", response_model=list[StoredOrder])
async def list_orders(session: Database, above: float = 0, limit: int = 10) -> list[Order]:
    query = select(Order).where(Order.price > above).order_by(Order.id).limit(limit)
    return list(session.scalars(query.options(selectinload(Order.items))))


@app.post("/orders", response_model=StoredOrder, status_code=201)
async def create_order(new: NewOrder, session: Database) -> Order:
    items = [Item(name=item.name, quantity=item.quantity) for item in new.items]
    order = Order(name=new.name, price=new.price, items=items)
    session.add(order)
    session.commit()
    return order


@app.get("/orders/{key}", response_model=StoredOrder)
async def show_order(order: FoundOrder) -> Order:
    return order


@app.patch("/orders/{key}", response_model=StoredOrder)
async def change_price(order: FoundOrder, new: NewPrice, session: Database) -> Order:
    order.price = new.price
    session.commit()
    return order


@app.delete("/orders/{key}", status_code=204)
async def delete_order(order: FoundOrder, session: Database) -> None:
    session.delete(order)
    session.commit()
