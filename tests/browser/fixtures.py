"""One browser and one server, shared by the tests that need them."""

from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import machine
from tests.browser.driver import Explorer
from tests.serving import Server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    executable = machine.chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=machine.BROWSER_FLAGS)


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running
        assert "Traceback" not in running.log(), running.log()


@pytest.fixture(scope="session")
def client(server):
    from gradio_client import Client  # `make test-oldest` has no Gradio.

    return Client(server.url, verbose=False, analytics_enabled=False)


@pytest.fixture(scope="session")
def profile(browser):
    """Its cache of scripts halves the time that a page takes to open."""
    return browser.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visit(profile, server):
    """Opens the page as a new visitor. A script error or a call to another host fails the test."""
    faults = []

    def check(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost", None):
            faults.append(request.url)

    def open_page(*names, url=None, size=(1440, 900)):
        page = profile.new_page()
        stored = {"origin": server.url.rstrip("/"), "storageTypes": "indexeddb,local_storage"}
        profile.new_cdp_session(page).send("Storage.clearDataForOrigin", stored)
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", check)
        page.goto((url or server.url) + ("?" + urlencode({"t": names}, True)) * bool(names))
        page.wait_for_function("document.querySelector('[data-count]')", timeout=60_000)
        return Explorer(page)

    yield open_page
    for page in profile.pages:
        page.close()
    profile.set_offline(False)
    assert faults == []
