"""Faults in models' folders that people reported in public, rebuilt small."""

import base64
import json

from tests.references import DATA

FOLDER = DATA / "cases" / "models"
# By name: the fault, a text or chat that shows it, and transformers' values.
MODEL_CASES = {
    path.parent.name: json.loads(path.read_text("utf-8"))
    for path in sorted(FOLDER.glob("*/case.json"))
}


def model_folder(name, parent):
    """A copy of the case's folder, inside `parent`. Binary files are kept as base64 until now."""
    folder = parent / name
    folder.mkdir(parents=True, exist_ok=True)
    for path in (FOLDER / name).iterdir():
        if path.suffix == ".base64":
            (folder / path.stem).write_bytes(base64.b64decode(path.read_bytes()))
        elif path.name != "case.json":
            (folder / path.name).write_bytes(path.read_bytes())
    return folder
