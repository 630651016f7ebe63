"""Draws figures/claims.csv into docs/claims.md, and links every verdict in the book to the cell that decides it."""

import ast
import csv
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from manual_pages import TEMPLATES
from notebook_pages import code_cells, name_the_fold
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

Claim = dict[str, Any]  # a row of claims.csv
TESTED = ("reproduced", "smaller", "not reproduced", "undecided")
RECORDED_BY = dict.fromkeys(TESTED, "claim") | {"not testable": "not_testable", "illustration": "illustration"}
AXIS = (-1.2, 2.2)  # what a row's plot spans, in units of the paper's effect
PLACE = re.compile(r"<!-- The book draws paper (\w)'s claims here\. -->")


def deciding_cell(claim: Claim, sources: dict[int, str]) -> int:
    """Of the code cells that record a claim of its kind, the one whose strings spell the most of it."""
    call, words = f"run.{RECORDED_BY[claim['verdict']]}(", "{paper} {item} {claim}".format(**claim)

    def spelt(index: int) -> int:
        constants = {node.value for node in ast.walk(ast.parse(sources[index])) if isinstance(node, ast.Constant)}
        return sum(len(text) for text in constants if isinstance(text, str) and text in words)

    candidates = [index for index, source in sources.items() if call in source]
    if not candidates:
        raise ExtensionError(f"No cell of {claim['notebook']} calls {call}), so nothing decides “{words}”.")
    return max(candidates, key=spelt)


def plot(claim: Claim) -> dict[str, float]:
    """Where the marks of a row's plot stand, in percent of its width. One that is off the axis stops at its end."""
    if margin := re.search(r"the margin is ([\d.]+)", claim["scope"]):
        unit = float(margin[1])
        marks = {"band_from": -unit, "band_to": unit}
    elif claim["half_claim"]:
        unit = 2 * float(claim["half_claim"])
        marks = {"half": unit / 2} | ({"paper": unit} if claim["reported"][0].isdigit() else {})
    else:
        return {}
    marks |= {"zero": 0} | {name: float(claim[name]) for name in ("estimate", "low", "high") if claim[name]}
    shares = {name: (value / unit - AXIS[0]) / (AXIS[1] - AXIS[0]) for name, value in marks.items()}
    return {name: round(100 * min(max(share, 0), 1), 1) for name, share in shares.items()}


@cache
def claims_in(checkout: Path) -> list[Claim]:
    """The rows, each with its `anchor` and `plot` on the claims page, and the `cell` that decides it and its `link`."""
    with (checkout / "figures/claims.csv").open(encoding="utf-8") as file:
        claims: list[Claim] = list(csv.DictReader(file))
    sources = {}
    for name in {claim["notebook"] for claim in claims}:
        cells = nbformat.read(checkout / f"notebooks/{name}.ipynb", 4).cells
        sources[name] = {index: cell.source for index, cell in enumerate(cells) if cell.cell_type == "code"}
    for claim in claims:
        cell = deciding_cell(claim, sources[claim["notebook"]])
        claim |= {"cell": cell, "link": f"notebooks/{claim['notebook']}.html#cell-{cell}", "plot": plot(claim)}
        claim["anchor"] = nodes.make_id("{paper} {item} {claim}".format(**claim))
    return claims


def draw_claims(app: Sphinx, docname: str, source: list[str]) -> None:
    """Puts a paper's claims wherever a page's comment asks for them."""

    def drawn(place: re.Match[str]) -> str:
        claims = [claim for claim in claims_in(app.srcdir) if claim["paper"] == place[1]]
        counts = Counter(claim["verdict"] for claim in claims)
        tally = {verdict: counts[verdict] for verdict in TESTED if counts[verdict]}
        return "```{raw} html\n" + TEMPLATES.get_template("claims.html").render(claims=claims, tally=tally) + "\n```"

    source[0] = PLACE.sub(drawn, source[0])


def label_cells(app: Sphinx, doctree: nodes.document) -> None:
    """A cell that decides claims says so, and links back to their rows."""
    here = [claim for claim in claims_in(app.srcdir) if f"notebooks/{claim['notebook']}" == app.env.docname]
    for index, cell in code_cells(doctree).items():
        claims = [claim for claim in here if claim["cell"] == index]
        target = nodes.container(ids=[f"cell-{index}"])
        if decided := [claim for claim in claims if claim["verdict"] != "illustration"]:
            label = TEMPLATES.get_template("deciding_cell.html").render(claims=decided)
            target += nodes.raw("", label, format="html", classes=["no-search"])
            name_the_fold(cell, "the code that decides them" if len(decided) > 1 else "the code that decides it")
        if claims:
            cell.parent.insert(cell.parent.index(cell), target)


def mark_verdicts(app: Sphinx, doctree: nodes.document) -> None:
    """Colours the verdicts in tables. One whose row quotes a claim's number links to the cell that decides it."""
    to_root = "../" * app.env.docname.count("/")
    links = {(claim["ours"], claim["verdict"]): to_root + claim["link"] for claim in claims_in(app.srcdir)}
    for row in doctree.findall(nodes.row):
        entries = {entry.astext(): entry for entry in row}
        for verdict in entries.keys() & RECORDED_BY.keys():
            badge = nodes.inline("", verdict, classes=["verdict", nodes.make_id(verdict)])
            link = next((links[text, verdict] for text in entries if (text, verdict) in links), None)
            entries[verdict][:] = [
                nodes.paragraph("", "", nodes.reference("", "", badge, refuri=link) if link else badge)
            ]


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.connect("source-read", draw_claims)
    app.connect("doctree-read", label_cells)
    app.connect("doctree-read", mark_verdicts)
