import html
import json
import re

import pytest

import explorer
from explorer.core.findings import ExploreSettings, Finding
from explorer.loading.build import spec_for
from explorer.loading.spec import local_spec
from explorer.web.backend.visitors import Visitors
from explorer.web.doctor.tab import cards, detour_for
from tests.engines.test_custom import Wrapper
from tests.web.page import KEY, Page


def test_a_live_object_is_compared_with_a_column_in_a_worker():
    page = Page(visitors=Visitors([spec_for(Wrapper)]))
    with pytest.raises(explorer.ExplorerError, match="two different"):
        page.call("start_comparison", old="gpt2", new="gpt2")
    page.call("start_comparison", old="Wrapper", new="demo-symbol-bpe")
    while not (reply := page.call("job", purpose="compare"))["done"]:
        assert "progress" in reply["status"]
    shown = json.loads(html.unescape(re.search('data-detour="(.*?)"', reply["result"])[1]))
    assert shown["tokenizers"] == ["Wrapper", "demo-symbol-bpe"]


def test_a_card_says_what_it_did_not_look_at():
    *_, last = cards(Page().visitor, ["gpt2"])
    assert last.count("untrained-token.") == 1 and "data-unchecked>No weights are loaded." in last
    assert "does not end in a space. That is for a built-in sample." in last


def test_checks_that_do_not_apply_are_no_failures():
    page = Page(visitors=Visitors([spec_for(Wrapper)]))
    *_, last = cards(page.visitor, ["Wrapper"])
    assert "checks do not apply" in last
    assert "could not run" not in last


def test_a_card_follows_a_reload_in_any_tab_and_an_edited_template(tmp_path):
    source = (
        "class Tok:\n"
        "    encode = lambda self, text: list(text.encode())\n"
        "    decode = lambda self, ids: bytes(ids).decode(errors='replace')"
    )
    (tmp_path / "mine.py").write_text(source)
    name = f"{tmp_path}/mine.py:Tok"
    page = Page(name, visitors=Visitors([local_spec(name)]))
    keys = set()

    def card():
        [edition] = page.call("editions")["editions"]
        keys.add(edition)
        *_, last = cards(page.visitor, [name])
        assert edition in last
        return last

    assert 'data-status="0"' in card()
    (tmp_path / "mine.py").write_text(f"{source}.upper()")
    Page(visitors=page.visitors, key="another tab").call("reload", name=name)
    assert 'data-code="round-trip"' in card()
    page.call("set_templates", templates={name: "{% if %}"})
    edited = card()
    for words in ("with your edited template", 'data-code="template-error"', "could not run"):
        assert words in edited
    assert len(keys) == 3
    page.visitor.leave()


def test_closing_the_page_stops_its_reports():
    page = Page()
    page.visitors.forget(KEY)
    *_, last = cards(page.visitor, ["demo-fim-bpe"])
    assert "Cancelled." in last


def test_an_example_opens_with_its_switches_columns_or_chat():
    def opened(example="a", **opens):
        finding = Finding("code", "info", "", "", example, opens=ExploreSettings(**opens))
        return detour_for(finding, "mine", ["gpt2", "mine"])

    assert (opened()["bosEos"], opened(bos_eos=True)["bosEos"]) == (False, True)
    assert opened(columns=("{}", "transformers:{}"))["tokenizers"] == ["mine", "transformers:mine"]
    messages = [{"role": "user", "content": "Hi"}]
    assert opened(messages=messages)["messages"] == messages
    request = json.dumps({"messages": messages, "tools": []})
    assert opened(request, messages=messages)["request"] == request
