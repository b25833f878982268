"""Ask the model in a browser, from the offer of a download on a mock Hub to a click on a token."""

import threading
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import explorer
from tests import mock_hub
from tests.model.test_reading import RangeHub
from tests.models.test_odds import own  # noqa: F401
from tests.serving import Server

NAME = "team/model"


class GatedHub(RangeHub):
    """It holds back the weights until its gate is open."""

    def reply(self, status, body, headers):
        if self.path.endswith(".safetensors"):
            self.server.gate.wait(60)
        super().reply(status, body, headers)


@pytest.fixture
def hub(own, monkeypatch):  # noqa: F811
    repo = {path.name: path.read_bytes() for path in Path(own).iterdir()}
    monkeypatch.setitem(mock_hub.REPOS, NAME, repo)
    with mock_hub.serving(GatedHub) as server:
        server.has_ranges, server.most, server.sent, server.gate = True, None, 0, threading.Event()
        yield server


@pytest.fixture
def server(hub, tmp_path):
    with Server(env={"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path)}) as running:
        yield running
        assert "Traceback" not in running.log(), running.log()


def test_from_the_download_to_a_click(visit, hub, server, own):  # noqa: F811
    ours = visit(NAME, "demo-fim-bpe")
    ours.press("Load from the Hub")
    page, panel = ours.page, ours.page.locator("#odds")
    answered, editor = page.locator(".odds:not(.stale) .ways"), page.locator("#editor .cm-content")
    expect(page.get_by_role("button", name="Ask the model")).to_have_count(1)
    expect(page.get_by_label("shade by surprisal")).to_be_hidden()
    ours.paste(text := "def add(a, b):")
    ours.press("Ask the model")
    download = panel.get_by_role("button", name="Download 1")
    download.click()
    expect(panel.get_by_role("progressbar")).to_be_visible()
    ours.press("Cancel")
    expect(panel).to_contain_text("Cancelled.")

    hub.most = 5000
    hub.gate.set()
    download.click()
    expect(panel).to_contain_text("Check the network and retry.")
    hub.most = None
    download.click()
    expect(answered).to_be_visible(timeout=90_000)
    bits = explorer.surprisal(own, text)
    expect(ours.head(NAME)).to_contain_text(f"{bits.attrs['bits_per_byte']:.2f} bits/byte")

    page.get_by_label("shade by surprisal").check()
    second = ours.column(0, ".shaded").nth(1)
    shade = second.evaluate("token => token.style.getPropertyValue('--bits')")
    assert float(shade) == pytest.approx(bits.bits[1], abs=0.01)
    expect(ours.column(1, ".shaded")).to_have_count(0)
    second.click()
    expect(page.locator("#inspector")).to_contain_text(f"{bits.bits[1]:.1f} bits of surprisal")
    assert Axe().run(page, "#viewer, #inspector").response["violations"] == []

    choice = answered.locator("button:not([data-text=null])").first
    added = explorer.load(own).decode([int(choice.get_attribute("data-token"))])
    choice.click()
    ours.expect_count(NAME, len(explorer.load(own).encode(text + added)))
    expect(editor).to_contain_text(text + added.strip())
    page.keyboard.press("ControlOrMeta+z")
    expect(editor).to_have_text(text)

    page.locator("input[name=mode][value=chat]").check(force=True)
    expect(ours.head(NAME)).to_contain_text("trained")
    expect(answered).to_be_visible()
    ids = [*ours.ids(0), int(answered.locator("button").first.get_attribute("data-token"))]
    answered.locator("button").first.click()
    expect(page.locator("#ids")).to_have_value(str(ids))

    ours.press("Share")
    expect(page.locator("#share-link")).not_to_have_value("")
    other = visit(url=page.locator("#share-link").input_value())
    other.press("Load from the Hub")
    expect(other.page.locator(".odds:not(.stale) .ways")).to_be_visible()
    other.press("Stop asking")
    expect(other.page.locator("#odds, #shading, .shaded").filter(visible=True)).to_have_count(0)
