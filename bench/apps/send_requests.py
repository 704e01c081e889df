"""The client of serve_workers.py. Usage: send_requests.py PORT COUNT SERVER-PID"""

import hashlib
import os
import signal
import sys
from http.client import HTTPConnection
from random import Random


def get(port: int, url: str) -> bytes:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", url)
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"{url} gave the status {response.status}")
    return response.read()


def digest_of_responses(port: int, count: int) -> str:
    chance, digest = Random(0), hashlib.sha256()
    for index in range(count):
        url = f"/{chance.randrange(1, 200)}" if index % 2 else f"/?min={chance.randrange(80)}"
        digest.update(get(port, url))
    return digest.hexdigest()


def main() -> None:
    port, count, server = map(int, sys.argv[1:])
    # The server does not wait for an orphan, so the client's CPU time is not counted.
    if os.fork():
        return
    # Unless all went well, the server must not exit with 0.
    ending = signal.SIGKILL
    try:
        print(digest_of_responses(port, count), flush=True)
        ending = signal.SIGTERM
    finally:
        os.kill(server, ending)


if __name__ == "__main__":
    main()
