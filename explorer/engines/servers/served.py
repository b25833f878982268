"""What the servers' engines share: their facts, and prompts that show BOS."""

from dataclasses import replace
from typing import Any

from explorer.engines.engine import Facts


def served_by(library: str, url: str, facts: Facts, *notes: str) -> Facts:
    """The facts, as those of a server's model. Its prompts come from it, and no template."""
    return replace(
        facts,
        library=library,
        server=url,
        maker="server",
        template=None,
        templates={},
        is_gguf_file=False,
        notes=notes,
    )


def without(request: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in request.items() if key not in keys}
