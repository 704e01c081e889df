"""Serves a Jinja page and a JSON record from Flask, through its test client."""

from random import Random

import flask

from inputs import Step, records

STEPS = 30

site = flask.Flask("shop")
data = records(Random(1), 20)
page = site.jinja_env.from_string(
    "{% for o in data %}<li>{{ o.name|title }} {{ o.tags|join(', ') }}{% endfor %}"
)
site.add_url_rule("/", "all", lambda: flask.render_template(page, data=data))
site.add_url_rule("/<int:key>", "one", lambda key: flask.jsonify(data[key]))
client = site.test_client()


def work(step: Step) -> object:
    return [
        (client.get("/").data, client.get(f"/{step.chance.randrange(20)}").data) for _ in range(200)
    ]
