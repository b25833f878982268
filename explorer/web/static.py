"""Serves each feature's JavaScript and CSS, and nothing else in its folder."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from explorer.drawing.markup import stylesheet
from explorer.web.backend.routes import ROOT

FOLDER = Path(__file__).parent
# The body of a function that Gradio runs, and not a module.
BRIDGE = FOLDER / "core" / "bridge.js"


class Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        if not path.endswith((".js", ".css")):
            raise HTTPException(404)
        response = await super().get_response(path, scope)
        # After an upgrade, old scripts must not meet the new server.
        response.headers["Cache-Control"] = "no-cache"
        return response


def names(extension: str) -> list[str]:
    paths = sorted(FOLDER.glob(f"*/*.{extension}"))
    return [path.relative_to(FOLDER).as_posix() for path in paths if path != BRIDGE]


def routes() -> list[BaseRoute]:
    return [
        Route(f"{ROOT}/tokens.css", lambda _: Response(stylesheet(), media_type="text/css")),
        Mount(f"{ROOT}/static", Assets(directory=FOLDER)),
    ]
