"""Recognises Ollama's Modelfiles and Go templates, which only Ollama can run."""

import re

from explorer.core.errors import ExplorerError

MODELFILE = re.compile(r"\s*(?:#.*\n\s*)*(?:FROM|TEMPLATE|PARAMETER|SYSTEM) +\S")
GO_TEMPLATE = re.compile(
    r"\{\{-?\s*(?:(?:if|range|with|or|and)\s+)*(?:\$?\.[A-Z]|\$\w+\s*(?::=|,))"
)


def refuse_if_ollamas(name: str, text: str) -> None:
    """Raise an error that points to `server:`, if a text is one of these and not Jinja."""
    is_modelfile = MODELFILE.match(text) and "messages[" not in text
    if "{%" not in text and (is_modelfile or GO_TEMPLATE.search(text)):
        raise ExplorerError(
            f"{name} is {'a Modelfile' if is_modelfile else 'a Go template'}, which only Ollama "
            "can run. Serve the model, and name the tokenizer server:http://127.0.0.1:11434#MODEL."
        )
