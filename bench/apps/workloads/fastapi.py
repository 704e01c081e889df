"""Sends requests to the FastAPI and SQLAlchemy service."""

import asyncio
from itertools import islice

from inputs import Step
from service.api import app
from service.asgi import call_each
from service.traffic import CYCLE, requests

STEPS = 30


def work(step: Step) -> object:
    return asyncio.run(call_each(app, islice(requests(step.chance), 10 * CYCLE)))
