"""From a finding to the state of Explore that shows its example."""

from collections.abc import Mapping, Sequence
from typing import Any

from explorer.core.findings import Finding


def detour_for(finding: Finding, name: str, columns: Sequence[str]) -> dict[str, Any]:
    """Explore's state for a finding about `name`. Every switch is set, so none can hide it."""
    opens = finding.opens
    shown: dict[str, Any] = {
        "tokenizers": [column.replace("{}", name) for column in opens.columns] or list(columns),
        "bosEos": opens.bos_eos,
        "specials": opens.specials or "",
        "whitespace": True,
        "differences": False,
    }
    if opens.show_ids:
        shown["showIds"] = True
    if not opens.messages:
        return {**shown, "text": finding.example}
    shown |= {"mode": "chat", "maxLength": ""}
    if all(map(_is_plain, opens.messages)) and '"tools"' not in finding.example:
        return {**shown, "chatForm": "list", "messages": opens.messages, "generate": opens.generate}
    return {**shown, "chatForm": "json", "request": finding.example, "generate": opens.generate}


def _is_plain(message: Mapping[str, Any]) -> bool:
    return set(message) == {"role", "content"} and isinstance(message["content"], str)
