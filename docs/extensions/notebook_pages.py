"""Makes a notebook a page of the book, and a copy of it that runs by itself."""

import re
from pathlib import Path
from urllib.parse import urljoin

import nbformat
from docutils import nodes
from manual_pages import TEMPLATES
from nbformat import NotebookNode
from repository import BRANCH, colab_address
from sphinx.application import Sphinx

INSTALL = """# Installs thermolib where it is missing, as in Colab.
from importlib.util import find_spec

if not find_spec("thermolib"):
    %pip install --quiet git+{address}.git"""
BETWEEN_EQUATIONS = re.compile(r"\\q?quad\b")


def code_cells(doctree: nodes.document) -> dict[int, nodes.container]:
    """By their places in the notebook."""
    cells = (node for node in doctree.findall(nodes.container) if node.get("nb_element") == "cell_code")
    return {cell["cell_index"]: cell for cell in cells}


def name_the_fold(cell: nodes.container, content: str) -> None:
    """Says what a collapsed cell holds."""
    cell["prompt_show"], cell["prompt_hide"] = f"Show {content}", f"Hide {content}"


def _describe(node: nodes.container, cell: NotebookNode) -> None:
    """Gives the pictures their alt text, which myst-nb does not read, and collapsed code its name."""
    pictures = [output for output in cell.outputs if "image/png" in output.get("data", {})]
    for image, output in zip(node.findall(nodes.image), pictures, strict=True):
        image["alt"] = output.metadata.get("image/png", {}).get("alt", "")
    if "solution" in cell.metadata.get("tags", []):
        name_the_fold(node, "the solution")
    elif "hide_mode" in node:
        name_the_fold(node, "the code that draws this" if pictures else "the code")
        node[0]["classes"].append("no-search")


def _let_wrap(block: nodes.math_block) -> None:
    """Equations that share a line become separate ones, so that a narrow page can set them one below another."""
    parts = BETWEEN_EQUATIONS.split(block.astext())
    pairs = ("{", "}"), (r"\left", r"\right"), (r"\begin", r"\end")
    if all(part.count(opening) == part.count(closing) for part in parts for opening, closing in pairs):
        blocks = [nodes.math_block(part, part.strip(), **block.attributes) for part in parts if part.strip()]
        block.replace_self(nodes.container("", *blocks, classes=["equations"]))


def make_page(app: Sphinx, doctree: nodes.document) -> None:
    """Numbers the title, puts the links to the notebook's copies under it, and fits the cells for reading."""
    path, address = Path(app.env.doc2path(app.env.docname)), app.config.repository
    if path.suffix != ".ipynb":
        return
    title, number = doctree.next_node(nodes.title), path.name[:2]
    if not title.astext().startswith(number):  # a notebook that also serves as a report has none
        title.insert(0, nodes.Text(f"{number} · "))
    links = TEMPLATES.get_template("notebook_links.html").render(
        download=path.name,
        source=address and f"{address}/blob/{BRANCH}/notebooks/{path.stem}.py",
        colab=colab_address(address, path.name),
    )
    title.parent.insert(1, nodes.raw("", links, format="html", classes=["no-search"]))

    cells = nbformat.read(path, 4).cells
    for index, node in code_cells(doctree).items():
        _describe(node, cells[index])
    for block in list(doctree.findall(nodes.math_block)):
        _let_wrap(block)


def standalone(path: Path, address: str) -> NotebookNode:
    """The notebook without its paired .py. Given the repository's `address`, it installs from and links to there."""
    notebook = nbformat.read(path, 4)
    del notebook.metadata["jupytext"]
    if address:
        folder = f"{address}/blob/{BRANCH}/notebooks/"
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = re.sub(r"(?<=\]\()[^)#][^)]*", lambda link: urljoin(folder, link[0]), cell.source)
        notebook.cells.insert(0, nbformat.v4.new_code_cell(INSTALL.format(address=address), id="install"))
    return notebook


def write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Each goes beside its page."""
    if error is None:
        for path in app.srcdir.glob("notebooks/*.ipynb"):
            nbformat.write(standalone(path, app.config.repository), app.outdir / "notebooks" / path.name)


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.connect("doctree-read", make_page, priority=400)  # before the titles are collected for the menu
    app.connect("build-finished", write_downloads)
