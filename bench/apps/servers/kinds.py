"""How each server is started, and how a client gives it jobs."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from random import Random

from celery import Celery

from service.asgi import Request
from service.traffic import requests as shop_requests

# Has so many jobs done, and returns what must be the same with jitd.
Work = Callable[[int], object]
# The server's command, and a function that raises ConnectionError until the server is up.
SetUp = tuple[list[str], Callable[[], Work]]


@dataclass
class Kind:
    set_up: Callable[[Path, bool], contextlib.AbstractContextManager[SetUp]]
    workers: int
    jobs: int


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def django_requests(chance: Random) -> Iterator[Request]:
    while True:
        yield Request("GET", f"/?min={chance.randrange(80)}", 200)
        yield Request("GET", f"/{chance.randrange(1, 200)}", 200)


def http_server(command: str, traffic: Callable[[Random], Iterator[Request]]) -> SetUp:
    port, requests = free_port(), traffic(Random(0))

    def send(request: Request) -> bytes:
        with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
            target, headers = (
                f"{request.path}?{request.query}",
                {"content-type": "application/json"},
            )
            connection.request(request.method, target, request.body, headers)
            response = connection.getresponse()
            if response.status != request.expected_status:
                raise SystemExit(f"{target} gave the status {response.status}")
            return response.read()

    def connect() -> Work:
        socket.create_connection(("127.0.0.1", port)).close()
        return lambda count: [send(next(requests)) for _ in range(count)]

    return command.format(port=port).split(), connect


@contextlib.contextmanager
def gunicorn(folder: Path, has_jit: bool) -> Iterator[SetUp]:
    options = "--preload --workers 2 --bind 127.0.0.1:{port} --log-level error --no-control-socket"
    yield http_server(f"gunicorn {options} servers.wsgi:application", django_requests)


@contextlib.contextmanager
def uwsgi(folder: Path, has_jit: bool) -> Iterator[SetUp]:
    options = "--master --workers 2 --http-socket 127.0.0.1:{port} --disable-logging --logto log"
    yield http_server(f"uwsgi {options} --module servers.wsgi", django_requests)


@contextlib.contextmanager
def uvicorn(folder: Path, has_jit: bool) -> Iterator[SetUp]:
    yield http_server("uvicorn --port {port} --log-level error service.api:app", shop_requests)


@contextlib.contextmanager
def celery(folder: Path, has_jit: bool) -> Iterator[SetUp]:
    url, indices = f"redis+socket://{folder}/redis.sock", itertools.count()
    client = Celery(broker=url, backend=url)

    def work(count: int) -> object:
        sent = [client.send_task("render", [next(indices)]) for _ in range(count)]
        return [result.get(timeout=60) for result in sent]

    def connect() -> Work:
        if not (folder / "redis.sock").exists():
            raise ConnectionError
        return work

    redis = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--logfile", "log"]
    options = f"--quiet --app servers.tasks --broker {url} --result-backend {url}"
    with subprocess.Popen(redis, cwd=folder) as broker:
        try:
            yield f"celery {options} worker --concurrency 2".split(), connect
        finally:
            broker.kill()


PROSODY_CONFIG = """
run_as_root = {is_root}
data_path = "."
certificates = "."
log = {{ error = "log" }}
interfaces = {{ "127.0.0.1" }}
c2s_ports = {{ {port} }}
c2s_require_encryption = false
modules_enabled = {{ "roster", "saslauth", "disco", "carbons", "blocklist" }}
modules_disabled = {{ "s2s" }}
VirtualHost "localhost"
authentication = "anonymous"
"""
XMPP = "urn:ietf:params:xml:ns:xmpp"
STREAM = (
    "<stream:stream to='localhost' version='1.0' xmlns='jabber:client'"
    " xmlns:stream='http://etherx.jabber.org/streams'>"
)


def connect_to_prosody(port: int) -> Work:
    """A job is a chat message that a client sends to itself."""
    connection, numbers = socket.create_connection(("127.0.0.1", port), 60), itertools.count()

    def ask(text: str, end: str) -> str:
        connection.sendall(text.encode())
        answer = ""
        while end not in answer:
            if not (more := connection.recv(1 << 16)):
                raise SystemExit(f"Prosody has hung up, after: {answer}")
            answer += more.decode()
        return answer

    ask(STREAM, "</stream:features>")
    ask(f"<auth xmlns='{XMPP}-sasl' mechanism='ANONYMOUS'/>", "<success")
    ask(STREAM, "</stream:features>")
    bound = ask(f"<iq type='set' id='1'><bind xmlns='{XMPP}-bind'/></iq>", "</iq>")
    own = bound.partition("<jid>")[2].partition("</jid>")[0]

    def send(number: int) -> str:
        message = f"<message to='{own}' type='chat'><body>line {number}</body></message>"
        return ask(message, "</message>").partition("<body>")[2]

    return lambda count: [send(next(numbers)) for _ in range(count)]


@contextlib.contextmanager
def prosody(folder: Path, has_jit: bool) -> Iterator[SetUp]:
    port, is_root = free_port(), str(os.geteuid() == 0).lower()
    (folder / "config.lua").write_text(PROSODY_CONFIG.format(port=port, is_root=is_root))
    lua, script = "jitd-lua" if has_jit else "lua5.4", shutil.which("prosody") or "prosody"
    yield [lua, script, "-F", "--config", f"{folder}/config.lua"], lambda: connect_to_prosody(port)


KINDS = {
    "gunicorn": Kind(gunicorn, workers=2, jobs=24_000),
    "uwsgi": Kind(uwsgi, workers=2, jobs=24_000),
    "uvicorn": Kind(uvicorn, workers=1, jobs=24_000),
    "celery": Kind(celery, workers=2, jobs=400),
    "prosody": Kind(prosody, workers=1, jobs=200_000),
}
