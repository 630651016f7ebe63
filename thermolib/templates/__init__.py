"""All of thermolib's HTML. Escaping is on, so whatever text a template is given stays text."""

import base64
from datetime import date
from importlib.metadata import version

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("thermolib"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()
_TEMPLATES.filters["number"] = format


def render(template: str, /, **values: object) -> str:
    """The HTML that the `template` in this folder makes of the `values`."""
    return _TEMPLATES.get_template(template).render(values, today=date.today(), version=version("thermolib"))
