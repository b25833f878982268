import json
import re

from tests.browser.driver import expect

RECORD = {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]}


def test_ids_chat_and_fill_in_the_middle_each_keep_their_input(visit):
    app = visit("cl100k-starcoder", "smollm2")
    page = app.page
    app.paste('"a\\n\\treturn"')
    expect(app.column(1)).to_have_count(1)
    app.press("Read the escapes")
    expect(app.column(1)).to_have_count(2)

    app.paste(json.dumps(RECORD))
    app.press("Read it as a chat")
    expect(app.column(1, "[data-trained=true]")).to_have_text(["Hello", "<|im_end|>"])
    expect(app.head("smollm2")).to_contain_text("2 of 34 trained (inferred)")
    page.get_by_label("max length").fill("32")
    expect(app.column(1, "[data-cut]")).to_have_count(2)
    page.get_by_label("max length").fill("")
    app.press("Back to the list of messages")

    page.get_by_role("radio", name="Text", exact=True).check()
    app.paste("a return")
    page.get_by_role("radio", name="Ids").check()
    page.get_by_label("Token ids").fill("tensor([[9910, -100, 999999]], device='cuda:0')")
    expect(app.column(0, ".t")).to_have_text(["Hello", "-100", "999999"])
    expect(app.column(0, "[data-remark]")).to_have_count(2)

    page.get_by_role("radio", name="Chat").check()
    page.get_by_label("Message", exact=True).last.fill("Hi there")
    expect(app.head("cl100k-starcoder")).to_contain_text("no chat template")
    expect(app.head("smollm2")).to_contain_text("The template costs")
    expect(app.column(1, "[data-kind=special]")).to_have_count(5)
    page.get_by_label("generation prompt").uncheck()
    expect(app.column(1, "[data-kind=special]")).to_have_count(4)
    page.get_by_text("Template", exact=True).click()
    expect(page.get_by_label("Chat template")).to_have_value(re.compile("im_start"))
    page.get_by_label("Chat template").fill("{% for %}")
    expect(app.head("smollm2")).to_contain_text("a mistake on line 1")
    page.get_by_label("Chat template").fill("{{ messages[1].content }}")
    app.expect_count("smollm2", 2)
    app.press("Restore the original")
    expect(app.column(1, "[data-kind=special]")).to_have_count(4)
    expect(page.locator("#chips")).not_to_contain_text("edited")
    app.press("Undo")
    app.expect_count("smollm2", 2)
    expect(page.get_by_label("Chat template")).to_have_value("{{ messages[1].content }}")
    expect(page.locator("#chips li").last).to_contain_text("edited")

    page.get_by_role("radio", name="Fill in the middle").check()
    page.get_by_test_id("editor").click()
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    page.locator("#markers select").select_option("<|fim_prefix|>")
    expect(app.column(0)).to_have_text(["<|fim_prefix|>a retur<|fim_suffix|>n<|fim_middle|>"])
    expect(app.head("cl100k-starcoder")).to_contain_text("The cursor splits")
    page.locator("#markers select").select_option("<fim_prefix>")
    expect(app.column(0)).to_have_text(["<fim_prefix>a retur<fim_suffix>n<fim_middle>"])
    page.get_by_role("radio", name="Ids").check()
    expect(app.column(0, ".t").first).to_have_text("Hello")
