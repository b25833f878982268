"""The `serve` and `list` commands: open the page, and list the catalogue."""

import json
from argparse import Namespace

import explorer
from explorer.cli.command import Commands
from explorer.cli.console import say, table
from explorer.loading import catalogue


def serve(args: Namespace) -> None:
    """Open the page."""
    explorer.launch(args.names, port=args.port, block=True, lessons=args.lessons)


def list_catalogue(args: Namespace) -> None:
    """List the catalogue, and what is on disk already."""
    rows = []
    for name, entry in catalogue.listings().items():
        state = "on disk" if entry.on_disk() else "to install" if entry.extra else "to download"
        rows.append({"name": name, "state": state, "about": entry.about, "models": entry.models})
    if args.json:
        print(json.dumps(rows, indent=1))
        return
    table([[str(row[key]) for key in ("name", "state", "about")] for row in rows], left=3)
    say("Also: OpenAI model names (gpt-4o), Hub repos (owner/name), files, and ./file.py:Class.")


def add_to(commands: Commands) -> None:
    flags = commands.add("serve", serve, "-t gpt2 -t ./wrapper.py:Tokenizer", "names")
    flags.add_argument("--port", type=int, help="default: GRADIO_SERVER_PORT, or from 7860 up")
    flags.add_argument("--lessons", metavar="FOLDER", help="add your own lessons, a .toml for each")

    commands.add("list", list_catalogue, "--json", "json")
