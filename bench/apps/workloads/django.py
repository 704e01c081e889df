"""Serves a page and a JSON record from Django's ORM, through its test client."""

from random import Random

import django
from django.conf import settings
from django.db import connection, models
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.test import Client
from django.urls import path

from inputs import Step, records

STEPS = 30
PAGE = (
    "{% for o in orders %}<tr class='{% cycle 'a' 'b' %}'><td>{{ o.name|title }}"
    "<td>{{ o.price|floatformat:2 }}{% if o.price > 50 %}!{% endif %}"
    "<a href='{% url 'one' o.id %}'>x</a>{% endfor %}"
)
LOADER = ("django.template.loaders.locmem.Loader", {"page": PAGE})

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="x",
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [("django.template.loaders.cached.Loader", [LOADER])]},
        }
    ],
)
django.setup()


class Order(models.Model):
    name = models.CharField(max_length=40)
    price = models.FloatField()

    class Meta:
        app_label = "shop"


def list_orders(request: HttpRequest) -> HttpResponse:
    orders = Order.objects.filter(price__gt=request.GET["min"]).order_by("id")[:20]
    return render(request, "page", {"orders": orders})


def show_order(request: HttpRequest, key: int) -> HttpResponse:
    return JsonResponse(Order.objects.values().get(pk=key))


with connection.schema_editor() as editor:
    editor.create_model(Order)
Order.objects.bulk_create(Order(name=x["name"], price=x["price"]) for x in records(Random(1), 200))
urlpatterns = [path("", list_orders), path("<int:key>", show_order, name="one")]
client = Client()


def work(step: Step) -> object:
    return [
        (
            client.get("/", {"min": step.chance.randrange(80)}).content,
            client.get(f"/{step.chance.randrange(1, 200)}").content,
        )
        for _ in range(40)
    ]
