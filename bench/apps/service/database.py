"""The shop's tables, in an in-memory SQLite database that is filled on import."""

from random import Random

from sqlalchemy import ForeignKey, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship, sessionmaker
from sqlalchemy.pool import StaticPool

from inputs import records

ORDERS = 200


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"), index=True)
    name: Mapped[str]
    quantity: Mapped[int]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    price: Mapped[float]
    items: Mapped[list[Item]] = relationship(cascade="all, delete-orphan", order_by=Item.id)


# Each connection would have a database of its own, so the pool holds just one.
engine = create_engine("sqlite://", poolclass=StaticPool)
open_session = sessionmaker(engine, expire_on_commit=False)

Base.metadata.create_all(engine)
with open_session.begin() as session:
    for record in records(Random(1), ORDERS):
        items = [Item(name=tag, quantity=len(tag)) for tag in record["tags"]]
        session.add(Order(name=record["name"], price=record["price"], items=items))
