"""Serves Django from gunicorn, whose workers are replaced after so many requests.

This process is gunicorn's master. It waits for its workers, so its CPU time includes theirs. The
client prints a digest of the responses, and then stops the master.
"""

import argparse
import os
import socket
import subprocess
import sys
from pathlib import Path

from django.core.wsgi import get_wsgi_application
from gunicorn.app.base import BaseApplication

import workloads.django  # noqa: F401 (It sets up the site.)


class Server(BaseApplication):
    def __init__(self, settings: dict[str, object]) -> None:
        self.settings = settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.settings.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return get_wsgi_application()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, required=True, help="requests in all")
    parser.add_argument("--max-requests", type=int, required=True, help="requests for each worker")
    args = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    numbers = (listener.getsockname()[1], args.requests, os.getpid())
    client = Path(__file__).with_name("send_requests.py")
    subprocess.run([sys.executable, client, *map(str, numbers)], check=True)
    settings = {
        "bind": f"fd://{listener.detach()}",
        "control_socket_disable": True,
        "loglevel": "warning",
        "max_requests": args.max_requests,
        "preload_app": True,
    }
    Server(settings).run()


if __name__ == "__main__":
    main()
