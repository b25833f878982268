"""The limits on sizes, time and memory, locally and in public. docs/hosting.md lists them."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from explorer.core.errors import ExplorerError

APP = "tokenizer-explorer"
MB = 1024 * 1024


@dataclass(frozen=True)
class Policy:
    # In public, downloads for visitors use no Hub token and have a bounded cache of their own.
    public: bool = False
    columns: int = 6

    text_bytes: int = 5 * MB
    split_bytes: int = 256 * MB
    ids_bytes: int = 2 * MB
    prompt_bytes: int = 1 * MB
    lexed_bytes: int = 1 * MB
    explain_bytes: int = 10_000
    export_tokens: int = 100_000
    recipe_bytes: int = 256 * 1024
    tokenizer_file_bytes: int = 64 * MB
    tokenizer_bytes: int = 128 * MB
    highest_id: int = 10_000_000
    upload_bytes: int = 1024 * MB
    upload_files: int = 20_000
    train_bytes: int = 100 * MB
    train_vocabulary: int = 100_000
    sweep_designs: int = 60
    weights_bytes: int = 16_384 * MB
    model_tokens: int = 1024

    work_seconds: float = 10
    work_seconds_per_mb: float = 4
    load_seconds: float = 60
    import_seconds: float = 120
    template_seconds: float = 3
    train_seconds: float = 600
    connect_seconds: float = 5
    download_seconds: float = 120

    workers: int = 48
    all_workers_bytes: int = 3072 * MB
    worker_bytes: int = 2048 * MB
    loaded_tokenizers: int = 16
    visitors: int = 300
    visitor_seconds: float = 12 * 3600
    visitor_tokenizers: int = 30
    held_bytes: int = 1024 * MB
    stored_bytes: int = 8192 * MB
    hub_cache_bytes: int = 512 * MB
    weights_cache_bytes: int = 16_384 * MB

    def timeout(self, text_bytes: int = 0) -> float:
        """The ordinary timeout in seconds. worker/tasks.py has each task's multiple of it."""
        return self.work_seconds + self.work_seconds_per_mb * text_bytes / MB


LOCAL = Policy()
PUBLIC = Policy(
    public=True,
    upload_bytes=128 * MB,
    train_bytes=10 * MB,
    train_vocabulary=32_000,
    sweep_designs=6,
    train_seconds=90,
    visitor_seconds=3600,
    stored_bytes=2048 * MB,
    weights_bytes=256 * MB,
    model_tokens=256,
    weights_cache_bytes=1024 * MB,
)


def current() -> Policy:
    """The policy in force. It is read from the environment, so that workers follow it too."""
    default = "1" if os.environ.get("SPACE_ID") else "0"
    choice = os.environ.get("EXPLORER_PUBLIC", default)
    return LOCAL if choice.lower() in ("0", "false", "no") else PUBLIC


def cache_folder() -> Path:
    return user_cache_path(APP, appauthor=False)


def describe_size(size: float) -> str:
    if size >= MB:
        return f"{size / MB:,.1f} MB".replace(".0 ", " ")
    return f"{size / 1024:,.0f} KB" if size >= 16 * 1024 else f"{size:,.0f} bytes"


def require_size(what: str, size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise ExplorerError(f"{what} is over the limit of {describe_size(limit)}. {fix}")
