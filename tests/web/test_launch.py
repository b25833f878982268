"""Which mode the server starts in. Nothing here listens on a port."""

import os

import pytest

import explorer
from explorer.runtime import policy
from explorer.web import launch, page


@pytest.mark.parametrize(
    ("settings", "public"),
    [
        ({}, False),
        ({"GRADIO_SERVER_NAME": "localhost"}, False),
        ({"GRADIO_SERVER_NAME": "[::1]"}, False),
        ({"GRADIO_SERVER_NAME": ""}, False),
        ({"GRADIO_SERVER_NAME": "0.0.0.0"}, True),
        ({"GRADIO_SERVER_NAME": "[::]"}, True),
        ({"GRADIO_SERVER_NAME": "lab.example"}, True),
        ({"GRADIO_ROOT_PATH": "/tokens"}, True),
        ({"GRADIO_SHARE": "True"}, True),
        ({"GRADIO_SERVER_NAME": "0.0.0.0", "EXPLORER_PUBLIC": "0"}, False),
    ],
)
def test_a_page_that_others_can_reach_is_public(settings, public, monkeypatch, capsys):
    options, modes = {}, []

    class Unserved:
        def launch(self, **given):
            options.update(given)
            return None, "address", None

    monkeypatch.setattr(os, "environ", {**os.environ, **settings})
    monkeypatch.setattr(page, "build", lambda visitors: Unserved())
    monkeypatch.setattr(launch, "_preload", lambda specs: modes.append(policy.current().public))
    # A command in the same environment is the owner's own, and keeps the owner's token.
    assert not policy.current().public
    explorer.launch(block=False)
    assert modes == [public, public]
    assert ("Public mode is on" in capsys.readouterr().out) == public
    assert options["server_name"] == (settings.get("GRADIO_SERVER_NAME") or "127.0.0.1")
    assert options["share"] is False
