"""Finds the files of the pre-commit hook `token-budget`.

pre-commit gives a hook only the staged files, and those in batches. A budget is for all the files
that the hook is set for, so it takes none from pre-commit, and reads its own settings.
"""

import os
import re
from pathlib import Path

import yaml

from explorer.core.errors import ExplorerError, explained
from explorer.corpus.git import git

CONFIG = Path(".pre-commit-config.yaml")
NOTHING = "(?!)"


def budgets(args: list[str], paths: list[str]) -> list[list[str]]:
    """The paths under each budget that has these `args`. Several hooks may have the same."""
    with explained(f"{CONFIG} cannot be read", "Run: pre-commit validate-config"):
        config = yaml.safe_load(CONFIG.read_bytes()) if CONFIG.exists() else {"repos": []}
    hooks = [
        hook
        for repo in config["repos"]
        for hook in repo["hooks"]
        if hook["id"] == "token-budget" and hook.get("args") == args
    ]
    if not (hooks or paths):
        raise ExplorerError(f"The hook is not in {CONFIG}. Name the files to count in its args.")
    tracked = os.fsdecode(git(Path(), "ls-files", "-z") or b"").split("\0")
    found = []
    for hook in hooks:
        if {*hook.get("types", ())} - {"file", "text"} or {"types_or", "exclude_types"} & {*hook}:
            raise ExplorerError("The hook cannot follow `types`. Choose its files with `files`.")
        # Paths in its args are the whole budget, unless it has a pattern too.
        wanted = [config.get("files", ""), hook.get("files", NOTHING if paths else "")]
        unwanted = [config.get("exclude", NOTHING), hook.get("exclude", NOTHING)]
        chosen = [
            f"./{name}"
            for name in tracked
            if all(re.search(pattern, name) for pattern in wanted)
            and not any(re.search(pattern, name) for pattern in unwanted)
            and Path(name).is_file()
        ]
        found.append([*paths, *chosen])
    return found or [paths]
