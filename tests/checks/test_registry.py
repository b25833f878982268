import runpy
from pathlib import Path

from explorer.checks.registry import REGISTRY

TABLES = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "tables.py"))
PAGES = {page.name: page.read_text("utf-8") for page in TABLES["PAGES"]}


def test_the_manuals_tables_are_current():
    stale = [name for name, text in PAGES.items() if TABLES["with_current_tables"](text) != text]
    assert not stale, "Run: python docs/tables.py"


def test_every_check_is_in_one_table_and_says_what_it_means():
    topics = " ".join(TABLES["TABLE"].findall("".join(PAGES.values()))).split()
    assert sorted(topics) == sorted(REGISTRY)
    for checks in REGISTRY.values():
        assert checks
        for check in checks.values():
            assert check.meaning.endswith(".")
            assert check.fix or check.severity == "info"
