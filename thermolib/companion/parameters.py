"""A notebook's parameters: which it declares, what a command line's text means for each, and how they are set."""

import ast
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import nbformat
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from thermolib.errors import InputError

BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
MAY_BE_NONE = {"none", "nonetype", "optional"}
COLLECTIONS = {"list": list, "tuple": tuple, "set": set}
WANTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "list": "a list, such as [1, 2]",
    "tuple": "a tuple, such as (1, 2)",
    "set": "a set, such as {1, 2}",
    "dict": "a dict, such as {'name': 1}",
}


def _tagged(notebook: NotebookNode, tag: str) -> list[int]:
    return [index for index, cell in enumerate(notebook.cells) if tag in cell.metadata.get("tags", [])]


def _literal(text: str) -> Any:
    """The Python literal that `text` spells, or else `text` itself. Nothing in it is ever run."""
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    return text


def _type_of(default: ast.expr) -> str:
    """The name of a default's type, or "Any" for one that is computed."""
    with suppress(ValueError):
        return type(ast.literal_eval(default)).__name__
    return "Any"


def declared_parameters(notebook: NotebookNode) -> dict[str, str]:
    """The names in the first cell tagged "parameters", each with its annotation or else its default's type."""
    source = next((notebook.cells[index].source for index in _tagged(notebook, "parameters")), "")
    python = TransformerManager().transform_cell(re.sub(r"^\s*%%", "%", source))  # %%time would hide the whole cell
    declared = {}
    for statement in ast.parse(python).body:
        if isinstance(statement, ast.AnnAssign):
            declared[ast.unparse(statement.target)] = ast.unparse(statement.annotation)
        elif isinstance(statement, ast.Assign):
            for target in statement.targets:
                if isinstance(target, ast.Tuple):
                    declared |= {ast.unparse(name): "Any" for name in target.elts}
                else:
                    declared[ast.unparse(target)] = _type_of(statement.value)
    return declared


def convert(name: str, text: str, annotation: str) -> Any:
    """A command-line value as its parameter's type, so that "false" is no true string and "007" no number."""
    outer = re.sub(r"\b(list|tuple|set|dict)\[.*?\]", r"\1", annotation.lower())
    words = set(re.findall(r"\w+(?![\w.])", outer)) - {"union"}  # "typing.Optional[int]" gives optional and int
    if text.lower() == "none" and words & MAY_BE_NONE:
        return None
    kinds = words - MAY_BE_NONE
    if kinds and kinds <= {"str", "path"}:
        return text
    kind = kinds.pop() if len(kinds) == 1 else "any"
    value = _literal(text)
    with suppress(KeyError, ValueError, TypeError):
        if kind == "bool":
            return BOOLEANS[text.lower()]
        if kind == "int":
            return int(text)
        if kind == "float" and math.isfinite(float(text)):
            return float(text)
        if kind in COLLECTIONS and isinstance(value, list | tuple | set):
            return COLLECTIONS[kind](value)
    if kind not in WANTED or (kind == "dict" and isinstance(value, dict)):
        return value
    raise InputError(f"The parameter {name} takes {WANTED[kind]}, not {text!r}.")


def set_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> None:
    """Adds a cell of literals below the defaults, as papermill does. papermill's own would turn a tuple into text."""
    if parameters:
        lines = ["# Parameters", *(f"{name} = {value!r}" for name, value in parameters.items())]
        cell = nbformat.v4.new_code_cell("\n".join(lines), metadata={"tags": ["injected-parameters"]})
        above = _tagged(notebook, "parameters")[:1] + _tagged(notebook, "injected-parameters")
        notebook.cells.insert(max(above, default=-1) + 1, cell)
