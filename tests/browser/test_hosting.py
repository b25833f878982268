"""As a public Space: in a frame behind a proxy, with a failing Hub, and across a restart."""

import http.client
from http.server import BaseHTTPRequestHandler

import psutil
import pytest

from tests.browser.driver import Explorer, expect
from tests.mock_hub import Hub, serving
from tests.references import DATA
from tests.serving import Server, no_network


def test_it_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}


def proxy_to(ports):
    """It passes each request to the last of them."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/frame":
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                inner = f"http://127.0.0.1:{self.server.server_port}/"
                self.wfile.write(
                    f'<iframe src="{inner}" width="1400" height="860"></iframe>'.encode()
                )
                return
            upstream = http.client.HTTPConnection("127.0.0.1", ports[-1])
            headers = {
                **self.headers,
                "Host": f"127.0.0.1:{ports[-1]}",
                "X-Forwarded-Host": self.headers["Host"],
            }
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            try:
                upstream.request(self.command, self.path, body, headers)
                reply = upstream.getresponse()
            except OSError:
                self.send_error(502)
                return
            self.send_response(reply.status)
            for name, value in reply.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            while chunk := reply.read1():
                self.wfile.write(chunk)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    return Proxy


def use_the_frame(frame, proxy):
    expect(frame.locator("[data-count]")).to_have_count(4)
    expect(frame.locator("#chips")).to_contain_text("mistral-tekken")
    expect(frame.locator("#notices p")).to_contain_text(["could not be downloaded"])
    frame.get_by_role("button", name="Share").click()
    expect(frame.locator("#share-status")).to_contain_text("travels inside it")
    assert frame.locator("#share-link").input_value().startswith(proxy.url + "/#v2.")
    frame.locator("#share [data-do=close]").click()
    for _ in range(3):
        frame.locator("#chips button").first.click()
    frame.get_by_role("button", name="+ your own").click()
    frame.locator("#own input[multiple]").set_input_files(DATA / "golden/fim-bpe/tokenizer.json")
    expect(frame.locator("[data-count][data-tokenizer='tokenizer.json']")).to_be_visible()
    frame.locator("#chips button").first.click()
    frame.get_by_role("tab", name="Files").click()
    expect(frame.locator("#files-chart .bars .point").first).to_be_visible()
    frame.get_by_role("tab", name="Train").click()
    expect(frame.get_by_text("Limits: 10 MB of text")).to_be_visible()
    frame.get_by_role("tab", name="Explore").click()


def add_by_name(frame, name):
    frame.get_by_role("button", name="+ tokenizer").click()
    frame.locator("#picker-search").fill(name)
    frame.locator("#picker-search").press("Enter")


def a_failing_hub_spoils_only_its_own_column(frame):
    heads = frame.locator(".head")
    for name, words in (("team/busy", "Try again"), ("team/gated", "gated")):
        add_by_name(frame, name)
        expect(heads.last.locator(".problem")).to_contain_text(name)
        expect(heads.last).to_contain_text(words)
        expect(frame.locator("[data-count]")).to_have_count(1)
        frame.get_by_role("button", name=f"Remove {name}").click()


def a_visitor_cannot_read_the_servers_files(frame):
    add_by_name(frame, str(DATA / "golden/fim-bpe/tokenizer.json"))
    expect(frame.locator("#picker-status")).to_contain_text("There is no tokenizer named")
    frame.locator("#picker [data-do=close]").click()
    expect(frame.locator(".head")).to_have_count(1)


@pytest.mark.slow
def test_as_a_space(browser, server, tmp_path):
    space = {"SPACE_ID": "someone/tokenizer-explorer", "SYSTEM": "spaces", "HF_TOKEN": "mock"}
    empty = dict.fromkeys(("HF_HOME", "TIKTOKEN_CACHE_DIR", "XDG_CACHE_HOME"), str(tmp_path))
    with (
        serving(Hub) as hub,
        Server(
            env=space | no_network() | empty | {"HF_ENDPOINT": hub.url, "HF_TOKEN": "own"}
        ) as own,
        serving(proxy_to(ports := [own.port])) as proxy,
        browser.new_context() as context,
    ):
        # On a Space, Gradio itself asks huggingface.co for the Space's header.
        context.route(lambda url: not url.startswith("http://"), lambda route: route.abort())
        context.route("**/call/start.json", lambda route: route.abort(), times=1)
        page = context.new_page()
        page.goto(f"http://localhost:{proxy.server_port}/frame")
        frame = page.frames[1]
        use_the_frame(frame, proxy)
        a_failing_hub_spoils_only_its_own_column(frame)
        a_visitor_cannot_read_the_servers_files(frame)
        assert set(hub.tokens) == {None}

        own.stop()
        assert list(own.temporary.rglob("*.zip")) == []
        frame.get_by_test_id("editor").click()
        page.keyboard.type("my secret words")
        expect(frame.locator("#notices")).to_contain_text("does not answer")
        frame.get_by_role("button", name="Share").click()
        expect(frame.locator("#share-status")).to_contain_text("server does not answer")
        # To the page, another server at the same address is a restart.
        others = set(server.temporary.rglob("*.zip"))
        ports.append(server.port)
        expect(frame.locator("[data-count]")).to_have_count(1)
        expect(frame.locator("#notices")).to_contain_text("restarted")
        [sent_again] = set(server.temporary.rglob("*.zip")) - others
        frame.locator("#share [data-do=close]").click()
        frame.get_by_role("tab", name="Files").click()
        frame.get_by_label("Spent on").check()
        expect(frame.locator("#files-chart .gtitle")).to_contain_text("spent on")
        expect(frame.locator("#files-table .totals")).to_be_visible()
        frame.goto("about:blank")
        Explorer(page).until(lambda: not sent_again.exists())
        assert "secret" not in own.log() + server.log()
