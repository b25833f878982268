import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import yaml

import explorer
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
    build = [
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--wheel-dir",
        tmp_path,
        source,
    ]
    subprocess.run([sys.executable, "-m", *build], check=True)
    assert files <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())


def test_the_spaces_front_matter_matches_the_product():
    space = yaml.safe_load((ROOT / "README.md").read_text("utf-8").split("---")[1])
    hubs = [entry for entry in map(catalogue.find, catalogue.DEFAULTS) if entry.hub]
    assert space["preload_from_hub"] == [f"{entry.hub} {','.join(entry.files)}" for entry in hubs]
    assert space["sdk_version"].split(".")[:2] == version("gradio").split(".")[:2]
    assert space["python_version"] == "3.12.12", "ZeroGPU offers this and 3.10.13."
    assert len(space["short_description"]) <= 60


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.parametrize("zero_gpu", [True, False])
def test_zero_gpu_hardware_gets_its_function_before_the_launch(zero_gpu, monkeypatch):
    registered, at_launch = [], []
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=registered.append))
    monkeypatch.setattr(os, "environ", {**os.environ, "SPACES_ZERO_GPU": "true" * zero_gpu})

    def launch(*_, **__):
        at_launch.extend(registered)
        return None, "address", None

    monkeypatch.setattr("gradio.Blocks.launch", launch)
    explorer.launch("demo-fim-bpe", block=False)
    assert len(at_launch) == zero_gpu
