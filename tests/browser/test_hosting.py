"""With no network, across a restart, and as a Space in a frame behind a proxy."""

import http.client
from http.server import BaseHTTPRequestHandler

import psutil
from playwright.sync_api import expect

from tests.browser.driver import Explorer
from tests.mock_hub import serving
from tests.references import DATA
from tests.serving import Server, no_network


def test_with_no_network_the_defaults_are_replaced(visit, tmp_path):
    empty = {"HF_HOME": str(tmp_path), "TIKTOKEN_CACHE_DIR": str(tmp_path)}
    with Server(env=no_network() | empty) as offline:
        app = visit(url=offline.url)
        expect(app.page.locator("[data-count]")).to_have_count(4)
        expect(app.count("mistral-tekken")).to_be_visible()
        expect(app.page.locator("#notices p")).to_contain_text(["could not be downloaded"])
        expect(visit("mistral-v3", "gpt2", url=offline.url).head("gpt2")).to_contain_text("network")


def test_it_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}


def test_after_a_restart_the_page_recovers_and_uploads_are_deleted_on_leaving(visit):
    with Server() as own:
        app = visit("gpt2", url=own.url)
        app.add_own(DATA / "golden" / "fim-bpe" / "tokenizer.json")
        expect(app.page.locator("[data-count]")).to_have_count(2)
        own.stop()
        assert list(own.temporary.rglob("*.zip")) == []
        app.paste("my secret words")
        expect(app.page.locator("#notices")).to_contain_text("does not answer")
        own.start()
        app.expect_count("gpt2", 3)
        expect(app.page.locator("[data-count]")).to_have_count(2)
        expect(app.page.locator("#notices")).to_contain_text("restarted")
        assert len(list(own.temporary.rglob("*.zip"))) == 1
        app.page.goto("about:blank")
        app.until(lambda: not list(own.temporary.rglob("*.zip")))
        assert "secret" not in own.log()


def proxy_to(port):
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
            upstream = http.client.HTTPConnection("127.0.0.1", port)
            headers = {
                **self.headers,
                "Host": f"127.0.0.1:{port}",
                "X-Forwarded-Host": self.headers["Host"],
            }
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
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


def test_as_a_space_in_a_frame_behind_a_proxy(browser):
    space = {"SPACE_ID": "someone/tokenizer-explorer", "SYSTEM": "spaces"}
    with (
        Server(env=space) as own,
        serving(proxy_to(own.port)) as proxy,
        browser.new_context() as context,
    ):
        # On a Space, Gradio itself asks huggingface.co for the Space's header.
        context.route(lambda url: not url.startswith("http://"), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"http://localhost:{proxy.server_port}/frame")
        frame = page.frames[1]
        frame.locator("[data-count]").first.wait_for()
        frame.get_by_label("Examples").select_option("Numbers")
        frame.get_by_role("tab", name="Files").click()
        expect(frame.locator("#files-chart .bars .point").first).to_be_visible()
        frame.get_by_role("tab", name="Train").click()
        expect(frame.get_by_text("Limits: 10 MB of text")).to_be_visible()
        frame.get_by_role("button", name="Share").click()
        expect(frame.locator("#share-status")).to_contain_text("travels inside it")
        link = frame.locator("#share-link").input_value()
        assert link.startswith(proxy.url + "/#v1.")
        page.goto(link)
        expect(Explorer(page).column(0).first).to_have_text("year = 2026")
