"""HTTP for the page's own calls and files. A Gradio event takes four times as long as these."""

import json
from collections.abc import Awaitable, Callable
from typing import get_type_hints

from anyio import CapacityLimiter, to_thread
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from explorer import policy
from explorer.drawing.markup import stylesheet
from explorer.errors import ExplorerError
from explorer.ui import calls
from explorer.ui.explore.view import Outdated, View, is_quick
from explorer.ui.uploads import Upload
from explorer.ui.visitors import Selection, Visitors

# A Space's proxy passes on only what is under /gradio_api.
ROOT = "/gradio_api/explorer"
REQUESTS = {name: get_type_hints(call)["request"] for name, call in calls.CALLS.items()}


def routes(visitors: Visitors) -> list[BaseRoute]:
    # Some calls wait on a download or a worker, so there are many more threads than cores.
    threads = CapacityLimiter(200)

    async def call(request: Request) -> object:
        name = request.path_params["name"]
        if name not in calls.CALLS:
            raise HTTPException(404)
        asked = REQUESTS[name].model_validate_json(await request.body())
        visitor = visitors[asked.visitor]
        if isinstance(asked, View) and is_quick(visitor, asked):
            reply = calls.CALLS[name](visitor, asked)
        else:
            reply = await to_thread.run_sync(calls.CALLS[name], visitor, asked, limiter=threads)
        return {**reply, "session": visitor.session}

    async def upload(request: Request) -> object:
        purpose = request.path_params["purpose"]
        if purpose not in ("tokenizer", "files", "train"):
            raise HTTPException(404)
        visitor = visitors[Selection(visitor=request.headers.get("x-visitor", "")).visitor]
        visitors.require_room(_require_length(request, "The upload", calls.upload_limit(purpose)))
        async with request.form(max_files=policy.current().upload_files, max_fields=0) as form:
            files = (value for _, value in form.multi_items() if isinstance(value, UploadFile))
            uploads = [Upload(file.filename or "", file.file) for file in files]
            return await to_thread.run_sync(
                calls.upload, visitor, purpose, uploads, limiter=threads
            )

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
            max_body_size=policy.current().upload_bytes + policy.MB,
        ),
        Route(f"{ROOT}/leave", _answering(leave), methods=["POST"]),
        Route(f"{ROOT}/tokens.css", lambda _: Response(stylesheet(), media_type="text/css")),
        Mount(f"{ROOT}/static", StaticFiles(packages=[("explorer.ui", "static")])),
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
    """Errors go back as data, and never to the log, where a visitor's text must not appear."""

    async def endpoint(request: Request) -> Response:
        try:
            reply = await handler(request)
        except (Outdated, ClientDisconnect):
            reply = {"outdated": True}
        except ExplorerError as error:
            reply = {"error": str(error)}
        except HTTPException as error:
            reply = {"error": f"The request was refused: {error.detail}"}
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            reply = {"error": f"The request is not valid: {problem['msg']} {problem['loc']}"}
        except Exception as error:
            reply = {"error": f"The server failed ({type(error).__name__}). Please report this."}
        return Response(json.dumps(reply, separators=(",", ":")), media_type="application/json")

    return endpoint
