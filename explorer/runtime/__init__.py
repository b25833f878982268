"""How work is run: limits, progress, timeouts, child processes and writing files."""
