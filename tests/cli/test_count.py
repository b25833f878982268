import csv
import json

import explorer
from explorer.counting.files import SAMPLES


def test_count(cli, tmp_path):
    expected = explorer.count(SAMPLES / "prose", ["gpt2", "bert"])["tokens"].tolist()
    command = ("count", "-t", "gpt2", "-t", "bert", SAMPLES / "prose")
    assert [row["tokens"] for row in json.loads(cli(*command, "--format", "json")[1])] == expected
    rows = csv.DictReader(cli(*command, "--format", "csv", "--jobs", "1")[1].splitlines())
    assert [int(row["tokens"]) for row in rows] == expected
    assert cli(*command)[1].endswith("not ranked, for losing text: bert.\n")
