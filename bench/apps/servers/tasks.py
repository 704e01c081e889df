"""The docutils app, for Celery."""

from celery import Celery

import inputs
from workloads import docutils

app = Celery("tasks")


@app.task(name="render")
def render(index: int) -> str:
    return repr(docutils.work(inputs.Step(index, inputs.OWN_LIBRARY)))
