"""Calls an ASGI application as a server would, but with no socket and no HTTP parser."""

import json
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]


class Request:
    def __init__(self, method: str, target: str, expected_status: int, body: object = None) -> None:
        self.method = method
        self.path, _, self.query = target.partition("?")
        self.expected_status = expected_status
        self.body = b"" if body is None else json.dumps(body).encode()

    def scope(self) -> Message:
        headers = [(b"host", b"shop"), (b"accept", b"application/json")]
        if self.body:
            headers.append((b"content-type", b"application/json"))
            headers.append((b"content-length", b"%d" % len(self.body)))
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "scheme": "http",
            "method": self.method,
            "path": self.path,
            "query_string": self.query.encode(),
            "headers": headers,
        }


async def call(app: Application, request: Request) -> bytes:
    """Returns the response's body.

    The status is checked here, since an error that every VM gets would give equal digests.
    """
    unread: list[Message] = [{"type": "http.request", "body": request.body}]
    sent: list[Message] = []

    async def receive() -> Message:
        return unread.pop() if unread else {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        sent.append(message)

    await app(request.scope(), receive, send)
    start, *chunks = sent
    body = b"".join(chunk.get("body", b"") for chunk in chunks)
    if start["status"] != request.expected_status:
        raise RuntimeError(
            f"{request.method} {request.path} gave {start['status']}, "
            f"not {request.expected_status}: {body!r}"
        )
    return body


async def call_each(app: Application, requests: Iterable[Request]) -> list[bytes]:
    return [await call(app, request) for request in requests]
