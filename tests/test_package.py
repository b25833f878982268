import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement

import explorer
from explorer.core.errors import EXTRAS
from explorer.loading import catalogue
from tests.machine import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LINES = re.findall(r"^\w.*", (ROOT / "requirements.txt").read_text("utf-8"), re.M)
WIDE, NARROW = (
    {one.name: one.specifier for one in map(Requirement, lines)}
    for lines in (PROJECT["dependencies"][:-1] + PROJECT["optional-dependencies"]["gradio"], LINES)
)


def test_the_ranges_of_make_run_lie_within_those_of_the_package():
    assert set(NARROW) - set(WIDE) == {"fastapi"}
    for name, allowed in WIDE.items():
        floor = next(one.version for one in NARROW[name] if one.operator == ">=")
        assert floor in allowed, name


def test_advice_on_installing_names_what_the_extras_and_the_page_need():
    extras = dict(PROJECT["optional-dependencies"])
    del extras["dev"], extras["gradio"]
    assert extras | {"page": EXTRAS["page"]} == EXTRAS
    assert set(EXTRAS["page"]) <= {*LINES, *PROJECT["dependencies"]}


@pytest.mark.parametrize("installed", [[], [SimpleNamespace(version="5.50.0")]])
def test_a_gradio_that_cannot_host_the_page_is_named_with_the_fix(installed, cli, monkeypatch):
    metadata = SimpleNamespace(distributions=lambda name: installed)
    monkeypatch.setattr("explorer.web.launch.metadata", metadata)
    status, _, error = cli("serve")
    assert status == 2 and f"has {'5.50.0' if installed else 'none'}." in error
    assert 'Run: pip install "gradio>=' in error


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "explorer", source / "explorer", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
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
    assert space["sdk_version"] in NARROW["gradio"]
    assert space["python_version"] == "3.12.12", "ZeroGPU offers this and 3.10.13."
    assert len(space["short_description"]) <= 60


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.parametrize("zero_gpu", [True, False])
def test_zero_gpu_hardware_gets_its_function_before_the_launch(zero_gpu, monkeypatch):
    pytest.importorskip("gradio")
    registered, at_launch = [], []
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=registered.append))
    monkeypatch.setattr(os, "environ", {**os.environ, "SPACES_ZERO_GPU": "true" * zero_gpu})

    def launch(*_, **__):
        at_launch.extend(registered)
        return None, "address", None

    monkeypatch.setattr("gradio.Blocks.launch", launch)
    explorer.launch("demo-fim-bpe", block=False)
    assert len(at_launch) == zero_gpu
