"""Keeps large replies out of Gradio.

Gradio walks every item of a reply on the event loop, several times: for 5 MB of tokens, nobody
else is served for seconds. So an endpoint gives it a short ticket, and the ticket is exchanged
for the finished JSON as the response leaves.
"""

import re
import threading
import uuid

from cachetools import TTLCache
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from explorer.runtime import policy

TICKET = re.compile(rb'"(explorer-ticket-[0-9a-f]{32})"')
REPLY_ROUTES = re.compile(r"/gradio_api/(call/|run/|api/|queue/data)")
EXPIRED = b'{"error": "This reply was not fetched in time. Make the call again."}'
SECONDS = 600

_replies: TTLCache[bytes, bytes] = TTLCache(
    policy.current().held_bytes // 2, SECONDS, getsizeof=len
)
_lock = threading.Lock()


def ticket_for(reply: bytes) -> str:
    ticket = f"explorer-ticket-{uuid.uuid4().hex}"
    with _lock:
        _replies[ticket.encode()] = reply
    return ticket


def _redeemed(match: re.Match[bytes]) -> bytes:
    with _lock:
        return _replies.pop(match[1], EXPIRED)


class RedeemTickets:
    """Middleware that swaps each ticket for its reply. Gradio never cuts a ticket in two."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def redeeming(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif message["type"] == "http.response.body":
                message["body"] = TICKET.sub(_redeemed, message.get("body", b""))
            await send(message)

        is_reply = scope["type"] == "http" and REPLY_ROUTES.search(scope["path"])
        await self._app(scope, receive, redeeming if is_reply else send)
