"""HTTP for the page's own calls and files. A Gradio event takes four times as long as these."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from anyio import CapacityLimiter, to_thread
from pydantic import ValidationError, create_model
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from explorer.core.errors import ExplorerError, LineError, reporting_bugs
from explorer.runtime import policy
from explorer.web.backend.revisions import Outdated
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Selection, Visitor, Visitors, edition_of

# A Space's proxy passes on only what is under /gradio_api.
ROOT = "/gradio_api/explorer"
# A function that the page's JavaScript calls by name. It takes the visitor, and then fields of the
# JSON body by name. A parameter named `request` takes the whole body, as the model that it states.
Call = Callable[..., Mapping[str, Any] | None]


class Receiver(NamedTuple):
    """What is done with the uploads for one purpose, and how many bytes they may be."""

    receive: Callable[[Visitor, Sequence[Upload]], Mapping[str, Any] | None]
    limit: Callable[[], int]


@cache
def _parameters(call: Call) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(call).parameters.items())[1:])


@cache
def body_model(call: Call) -> type[Selection]:
    """The pydantic model that validates a call's JSON body."""
    fields: dict[str, Any] = {
        name: (one.annotation, ... if one.default is one.empty else one.default)
        for name, one in _parameters(call).items()
        if name not in Selection.model_fields
    }
    whole = fields.pop("request", [Selection])[0]
    return create_model(call.__name__, __base__=whole, **fields)


def reply_of(call: Call, visitor: Visitor, body: Selection) -> Mapping[str, Any] | None:
    names = _parameters(call)
    return call(visitor, *(body if name == "request" else getattr(body, name) for name in names))


def routes(
    visitors: Visitors,
    calls: Sequence[Call],
    receivers: Mapping[str, Receiver],
    is_quick: Callable[[Visitor, Selection], bool],
) -> list[BaseRoute]:
    """The page's routes. A call is posted to its function's name; a quick one gets no thread."""
    # Some calls wait on a download or a worker, so there are many more threads than cores.
    threads, limits = CapacityLimiter(200), policy.current()
    by_name = {call.__name__: call for call in calls}

    async def call(request: Request) -> object:
        if request.path_params["name"] not in by_name:
            raise HTTPException(404)
        function = by_name[request.path_params["name"]]
        body = body_model(function).model_validate_json(await request.body())
        visitor = visitors[body.visitor]
        if is_quick(visitor, body):
            reply = reply_of(function, visitor, body)
        else:
            reply = await to_thread.run_sync(reply_of, function, visitor, body, limiter=threads)
        launched = edition_of(*visitors.launched.values())
        server = {"session": visitor.session, "boot": visitors.boot, "launchedEdition": launched}
        return {**(reply or {}), **server}

    async def upload(request: Request) -> object:
        if request.path_params["purpose"] not in receivers:
            raise HTTPException(404)
        receive, limit = receivers[request.path_params["purpose"]]
        visitor = visitors[Selection(visitor=request.headers.get("x-visitor", "")).visitor]
        visitors.require_room(_require_length(request, "The upload", limit()))
        # The first file of most uploads describes the others.
        most = policy.current().upload_files + 1
        async with request.form(max_files=most, max_fields=0) as form:
            files = (value for _, value in form.multi_items() if isinstance(value, UploadFile))
            uploads = [Upload(file.filename or "", file.file) for file in files]
            return await to_thread.run_sync(receive, visitor, uploads, limiter=threads) or {}

    async def leave(request: Request) -> object:
        key = Selection.model_validate_json(await request.body()).visitor
        await to_thread.run_sync(visitors.forget, key, limiter=threads)
        return {}

    return [
        # Gradio compresses a reply whose path ends in .json.
        Route(f"{ROOT}/call/{{name}}.json", _answering(call), methods=["POST"]),
        Route(
            f"{ROOT}/upload/{{purpose}}",
            _answering(upload),
            methods=["POST"],
            max_body_size=max(limits.upload_bytes, limits.weights_bytes) + policy.MB,
        ),
        Route(f"{ROOT}/leave", _answering(leave), methods=["POST"]),
    ]


def _require_length(request: Request, what: str, limit: int) -> int:
    length = request.headers.get("content-length", "")
    if not length.isdigit() or "transfer-encoding" in request.headers:
        raise ExplorerError("The request does not state its length. Send it with Content-Length.")
    policy.require_size(what, int(length), limit, "Send less.")
    return int(length)


def _answering(
    handler: Callable[[Request], Awaitable[object]],
) -> Callable[[Request], Awaitable[Response]]:
    """Wraps a handler to return JSON, errors too: a visitor's text must not reach the log."""

    async def reply_to(request: Request) -> object:
        try:
            return await handler(request)
        except (Outdated, ClientDisconnect):
            return {"outdated": True}
        except HTTPException as error:
            return {"error": f"The request was refused: {error.detail}"}
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            return {"error": f"The request is not valid: {problem['msg']} {problem['loc']}"}

    async def endpoint(request: Request) -> Response:
        try:
            with reporting_bugs():
                body = json.dumps(await reply_to(request), separators=(",", ":"))
        except LineError as error:
            body = json.dumps({"error": str(error), "line": error.line})
        except ExplorerError as error:
            body = json.dumps({"error": str(error)})
        return Response(body, media_type="application/json")

    return endpoint
