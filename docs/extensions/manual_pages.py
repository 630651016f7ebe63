"""Adapts the manual, which is also read on GitHub and in JupyterLab, to the book."""

import re
from pathlib import Path

import jinja2
from numpy.typing import ArrayLike
from sphinx.application import Sphinx
from sphinx.util.typing import stringify_annotation

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
)
LAB_ANCHOR = re.compile(r'<a id="[\w-]+"></a>')


def adapt(app: Sphinx, docname: str, source: list[str]) -> None:
    """Drops the anchors that only JupyterLab needs, and tells the Install page where the repository is."""
    source[0] = LAB_ANCHOR.sub("", source[0])
    if app.config.repository:
        passage = TEMPLATES.get_template("address.md").render(address=app.config.repository)
        source[0] = source[0].replace("<!-- The book gives the repository's address here. -->", passage)


def keep_colon(app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]) -> None:
    """Napoleon takes all before a colon for the type of a property or of what is returned, so it gets an empty type."""
    for number, line in enumerate(lines):
        is_typed = lines[number - 1] == "Returns:" if number else what in ("attribute", "property")
        if is_typed and line:
            lines[number] = re.sub(r"^ *", r"\g<0>: ", line)


def name_array_like(app: Sphinx, *details: str | None) -> tuple[str | None, str | None]:
    """A signature would spell out numpy's `ArrayLike` as a union of its private types."""
    *_, signature, returned = details
    return signature and signature.replace(stringify_annotation(ArrayLike, "smart"), "ArrayLike"), returned


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.connect("source-read", adapt)
    app.connect("autodoc-process-docstring", keep_colon, priority=400)
    app.connect("autodoc-process-signature", name_array_like)
