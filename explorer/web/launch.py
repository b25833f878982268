"""Starts the page's web server."""

import gc
import importlib
import ipaddress
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.requirements import Requirement

from explorer.core.errors import EXTRAS, ExplorerError, how_to_install, whole_number
from explorer.core.wording import on_one_line
from explorer.loading import catalogue
from explorer.loading.build import spec_for
from explorer.loading.spec import Spec, remote_spec
from explorer.runtime import policy
from explorer.runtime.collector import no_collections
from explorer.runtime.writing import Place
from explorer.web.backend.jobs import Job
from explorer.web.backend.visitors import Visitors, description_of
from explorer.web.learn import course

if TYPE_CHECKING:
    import gradio as gr

LOOPBACK = "127.0.0.1"


def serve(
    tokenizers: Sequence[Any], port: int | None, block: bool | None, lessons: Place | None
) -> str:
    _require_page_libraries()
    # Before anything is loaded, and in the environment, which the workers inherit.
    if "EXPLORER_PUBLIC" not in os.environ and (setting := _exposing_setting()):
        os.environ["EXPLORER_PUBLIC"] = "1"
        print(
            f"Public mode is on, because {setting} is set: your Hub token is not used, and the "
            "limits are lower. If you trust everyone who can reach the page, set EXPLORER_PUBLIC=0."
        )
    limits = policy.current()
    if len(tokenizers) > limits.columns:
        raise ExplorerError(f"The page has {limits.columns} columns. Give that many or fewer.")
    port = None if port is None else whole_number("port", port, most=65535)
    # With this library's thread pool, one visitor's large text would queue everyone else's.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    specs = list(map(spec_for, tokenizers))
    visitors = _with_lessons(specs, lessons) if lessons is not None else Visitors(specs)
    first = specs or list(map(remote_spec, catalogue.DEFAULTS))
    # Workers load while Gradio is imported. Here they would compete with it for the GIL, so this
    # process loads its own while the browser is busy with the page.
    _preload(spec for spec in first if not spec.trusted)
    with no_collections():  # Gradio imports a million objects.
        blocks, address = _launch(visitors, port)
        interactive = hasattr(sys, "ps1") or "ipykernel" in sys.modules
        if blocking := not interactive if block is None else block:
            gc.freeze()  # A full collection over Gradio's objects would stall everyone's typing.
            # A worker's reply passes through three threads, and each waits this long for the GIL.
            sys.setswitchinterval(0.001)
    _preload(spec for spec in first if spec.trusted)
    print(f"Tokenizer Explorer is at {address}", flush=True)
    if blocking:
        _wait_for_the_end(blocks)
    return address


def _with_lessons(specs: Sequence[Spec], lessons: Place) -> Visitors:
    folder = Path(lessons).expanduser().absolute()
    if not course.lesson_paths(folder):
        raise ExplorerError(
            f"{lessons} holds no lessons. Name a folder with a .toml file for each."
        )
    visitors = Visitors(specs, folder)
    for mistake in course.course(folder, visitors.launched)[1]:
        print(f"A lesson is left out. {on_one_line(mistake)}", file=sys.stderr)
    return visitors


def _host() -> str:
    return os.environ.get("GRADIO_SERVER_NAME") or LOOPBACK


def _exposing_setting() -> str | None:
    """The setting of Gradio's that asks for the page to be reachable from other machines."""
    try:
        is_loopback = ipaddress.ip_address(_host().strip("[]")).is_loopback
    except ValueError:
        is_loopback = _host().lower() == "localhost"
    exposes = {
        "GRADIO_SERVER_NAME": not is_loopback,
        "GRADIO_ROOT_PATH": bool(os.environ.get("GRADIO_ROOT_PATH")),
        "GRADIO_SHARE": os.environ.get("GRADIO_SHARE", "").lower() == "true",
    }
    return next(filter(exposes.get, exposes), None)


def _require_page_libraries() -> None:
    """Refuses a Gradio or FastAPI that cannot host the page, as a trainer may have installed."""
    for needed in map(Requirement, EXTRAS["page"]):
        found = next((one.version for one in metadata.distributions(name=needed.name)), None)
        if found is None or not needed.specifier.contains(found, prereleases=True):
            raise ExplorerError(
                f"The page needs {needed}, and this environment has {found or 'none'}. The other "
                "commands work without it. Installing it may upgrade a trainer's libraries. "
                + how_to_install("page")
            )


def _wait_for_the_end(blocks: "gr.Blocks") -> None:
    """Blocks until Ctrl-C. Gradio's `block_thread` would wait five more seconds for open pages."""
    if threading.current_thread() is threading.main_thread():
        # Handled as Ctrl-C is, so that the uploads are deleted and the workers end.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while blocks.is_running:
            time.sleep(0.1)
    blocks.server.should_exit = True


def _preload(specs: Iterable[Spec]) -> None:
    for spec in specs:
        Job(partial(description_of, spec))


def _launch(visitors: Visitors, port: int | None) -> tuple["gr.Blocks", str]:
    from explorer.web import page

    # Two threads that first import one package together can each see it half made.
    for package in ("huggingface_hub.hf_api", "huggingface_hub.file_download", "requests"):
        importlib.import_module(package)
    if os.environ.get("SPACES_ZERO_GPU"):
        # ZeroGPU starts only an app that has a GPU function. This one is never called.
        importlib.import_module("spaces").GPU(lambda: None)
    blocks = page.build(visitors)
    try:
        _, address, _ = blocks.launch(
            **page.options(visitors),
            server_name=_host(),
            server_port=port,
            inbrowser=sys.stdout.isatty() and not policy.current().public,
            prevent_thread_lock=True,
            quiet=True,
        )
    except OSError as error:
        raise ExplorerError(
            "The port is taken. Choose another with --port (in Python, port=)."
        ) from error
    return blocks, str(address)
