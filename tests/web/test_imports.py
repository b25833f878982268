"""The page's JavaScript modules import each other without a circle."""

import re
from graphlib import TopologicalSorter

from explorer.web import page

IMPORT = re.compile(r'^(?:import|export)\b[^;"]*"(\.[^"]+)";', re.M)


def test_no_module_imports_itself_through_others():
    paths = [(page.FOLDER / name).resolve() for name in page.assets("js")]
    imports = {
        path: {(path.parent / name).resolve() for name in IMPORT.findall(path.read_text("utf-8"))}
        for path in paths
    }
    assert len(imports[page.FOLDER.resolve() / "core" / "main.js"]) > 20
    TopologicalSorter(imports).prepare()  # Its CycleError lists the circle.
