"""HTML made on the server, from each feature's templates. Everything put into one is escaped."""

import json
from typing import Any

import jinja2
from markupsafe import Markup

from explorer.core.wording import on_one_line, plural
from explorer.drawing import markup
from explorer.runtime.policy import describe_size
from explorer.tools.odds import percent

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("explorer.web", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters |= {
    "visible": lambda text: Markup(markup.visible(text)),
    "line": on_one_line,
    "number": lambda value: f"{value:,}",
    "size": describe_size,
    "plural": plural,
    "percent": percent,
    "json": json.dumps,
}
_templates.globals["legend"] = Markup(markup.legend())
_templates.globals["parts"] = _templates.get_template("core/parts.html").module


def render(template: str, /, **values: Any) -> str:
    """Renders a template, or with "template.name" one of its macros."""
    file, _, macro = template.partition(".")
    found = _templates.get_template(f"{file}.html")
    return str(getattr(found.module, macro)(**values)) if macro else found.render(values)


def message(text: object, error: bool = False) -> str:
    return render("core/parts.message", text=str(text), error=error)
