import re
import shutil
import subprocess
import sys
import zipfile

import gradio
import yaml

from explorer.loading import catalogue
from tests.machine import ROOT


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "explorer", source / "explorer", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {
        p.relative_to(source).as_posix() for p in (source / "explorer").rglob("*") if p.is_file()
    }
    build = ["pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, source]
    subprocess.run([sys.executable, "-m", *build], check=True)
    assert files <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())


def test_the_spaces_front_matter_matches_the_product():
    space = yaml.safe_load((ROOT / "README.md").read_text("utf-8").split("---")[1])
    hubs = [entry for entry in map(catalogue.find, catalogue.DEFAULTS) if entry.hub]
    assert space["preload_from_hub"] == [f"{entry.hub} {','.join(entry.files)}" for entry in hubs]
    assert space["sdk_version"].split(".")[:2] == gradio.__version__.split(".")[:2]
    assert len(space["short_description"]) <= 60


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)
