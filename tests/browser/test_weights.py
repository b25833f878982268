"""A model's weights on the page."""

import numpy as np
import pytest

from tests.browser.driver import expect
from tests.model.models import INPUT, SPARE, as_file, embedding, files, write


@pytest.mark.slow
def test_a_dropped_folder_sends_only_its_embedding_and_marks_its_tokens(visit, tmp_path):
    rows = embedding()
    rows[SPARE] = 0
    weights = as_file({INPUT: rows, "model.layers.0.weight": np.ones((4000, 1000), "f4")})
    folder = write(tmp_path / "tuned", files() | {"model.safetensors": weights})
    explorer = visit("demo-fim-bpe")
    page, sent = explorer.page, []
    page.on("request", lambda request: "/upload/" in request.url and sent.append(request))
    explorer.press("+ your own")
    page.locator("#own input[webkitdirectory]").set_input_files(folder)
    expect(explorer.count("tuned")).to_be_visible()
    explorer.paste("a<spare>")
    explorer.expect_count("tuned", 2)
    explorer.column(1, "[data-id]").last.click()
    expect(page.locator("#inspector")).to_be_visible()

    explorer.tab("Vocabulary")
    page.get_by_label("Tokenizer", exact=True).click()
    page.get_by_role("option", name="tuned").click()
    explorer.press("Load the weights")
    expect(page.locator("#weights")).to_contain_text("tuned never learned 14 tokens")
    expect(page.locator("#weights")).to_contain_text("The weights are from its own folder. This")
    total = sum(int(request.all_headers()["content-length"]) for request in sent)
    assert rows.nbytes < total < rows.nbytes + 100_000
    expect(page.locator("#vocabulary tbody tr").first).to_contain_text("<spare>")
    expect(page.get_by_text("← untrained")).to_be_visible()
    page.get_by_label("Learned").click()
    page.get_by_role("option", name="never").click()
    expect(page.locator("#vocabulary tbody tr")).to_have_count(14)

    explorer.tab("Explore")
    expect(page.locator("#rows .never-learned")).to_have_text(["<spare>"])
    expect(page.locator("#key").get_by_text("never learned")).to_be_visible()
    expect(page.locator("#inspector")).to_contain_text("its row is all zeros")
    explorer.column(1, "[data-id]").first.click()
    expect(page.locator("token-neighbours tbody tr")).to_have_count(8)
