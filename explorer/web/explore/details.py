"""The page's calls about a fully encoded text."""

from explorer.web.explore import export, findings, seek

CALLS = [seek.seek, findings.findings, export.export]
