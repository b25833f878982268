"""The page's calls about chats and the other inputs."""

from explorer.server.visitors import Named, Visitor


def template(visitor: Visitor, request: Named) -> dict[str, str]:
    return {"text": visitor.loading(visitor.spec(request.name)).result().facts.template or ""}


CALLS = [template]
