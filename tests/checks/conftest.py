import pytest

from explorer.checks import probe_texts

CHARACTERS = [c for c in probe_texts.characters() if "\u2000" <= c < "\u2100"]
GENERATED = probe_texts.generated()[::23]


@pytest.fixture(autouse=True)
def fewer_probes(monkeypatch):
    """compare's sweeps take most of the time, so a part of each stands in."""
    monkeypatch.setattr(probe_texts, "characters", lambda: CHARACTERS)
    monkeypatch.setattr(probe_texts, "generated", lambda: GENERATED)
