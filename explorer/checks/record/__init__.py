"""The one list of checks on a prompt, which `chat`, `audit`, `check` and the page all run."""
