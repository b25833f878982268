"""Engines that ask a running model server, one file for each. See docs/serving.md."""
