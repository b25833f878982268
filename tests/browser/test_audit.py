import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import explorer
from tests.browser.driver import expect
from tests.corpus.test_arrow_rows import saved_split
from tests.loading.test_files import written
from tests.tools.audit.shard_files import write
from tests.tools.audit.test_data_set import chat
from tests.tools.audit.test_shards import documents_of


@pytest.mark.slow
def test_a_saved_folder_is_audited_and_a_record_opens_at_its_cut(visit, tmp_path):
    prompts = [explorer.chat("smollm2", chat(reply)) for reply in ("Yes.", "no\n" * 300)]
    rows = [{"input_ids": p.ids, "labels": np.where(p.mask, p.ids, -100).tolist()} for p in prompts]
    folder = written(tmp_path / "set", saved_split(pa.Table.from_pylist(rows)))
    app = visit("smollm2")
    app.tab("Files")
    app.page.locator("[data-drop=files] input[webkitdirectory]").set_input_files(folder)
    expect(app.page.locator(".verdict")).to_have_text("No problem in 2 records.")
    app.page.get_by_label("Limit, in tokens").fill("500")
    expect(app.page.locator(".verdict")).to_have_text("1 of 2 records has an error.")
    app.page.reload()
    app.tab("Files")
    expect(app.page.get_by_label("Limit, in tokens")).to_have_value("500")
    expect(app.page.locator(".verdict")).to_have_text("1 of 2 records has an error.")
    with app.page.expect_download() as download:
        app.press("Download the records with no error")
    assert pyarrow.parquet.read_table(download.value.path()).to_pylist() == rows[:1]
    app.page.locator(".layouts > button").last.click()
    app.expect_count("smollm2", len(rows[1]["input_ids"]))
    expect(app.page.locator("[data-heading=cut]")).to_be_in_viewport()

    made = documents_of("smollm2", random.Random(0))
    app.tab("Files")
    shard = write(tmp_path, "llm.c", made, "uint16")
    app.page.locator("[data-drop=files] input[multiple]").first.set_input_files(shard)
    expect(app.page.locator(".verdict")).to_have_text("No problem in 30 documents.")
    app.page.locator("#files-table tbody button").first.click()
    app.expect_count("smollm2", max(map(len, made)))
