"""The page's calls for the Explore tab."""

from explorer.web.explore import export, findings, seek, syntax, view

CALLS = [*view.CALLS, *syntax.CALLS, seek.seek, findings.findings, export.export]
