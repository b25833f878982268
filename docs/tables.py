"""Writes the manual's tables of codes from the registry of checks: `python docs/tables.py`.

A table follows a line such as `<!-- codes: vocabulary specials -->`, which names its topics.
"""

import re
from pathlib import Path

import explorer.api  # Importing a check registers it.
import explorer.checks.shard.shard_checks  # noqa: F401
from explorer.checks.registry import REGISTRY
from explorer.core.findings import SEVERITIES

TABLE = re.compile(r"<!-- codes: (.+) -->\n(?:\|.*\n)*")
PAGES = sorted(Path(__file__).parent.glob("*.md"))


def table(topics: str) -> str:
    checks = [check for topic in topics.split() for check in REGISTRY[topic].values()]
    rows = [("Code", "At most", "Means", "Fix"), ("---",) * 4]
    for check in sorted(checks, key=lambda check: SEVERITIES.index(check.severity)):
        meaning = f"{check.meaning} {check.details}".strip()
        rows.append((f"`{check.code}`", check.severity, meaning, check.fix))
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return f"<!-- codes: {topics} -->\n" + "".join(f"| {line} |\n" for line in lines)


def with_current_tables(text: str) -> str:
    return TABLE.sub(lambda found: table(found[1]), text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_current_tables(page.read_text("utf-8")), "utf-8", newline="\n")
