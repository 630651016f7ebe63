"""The code that an experiment runs: its own, and every function, class and constant that it reaches.

Comments, docstrings and layout are no part of it, and neither are other libraries.
"""

import ast
import dis
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from thermolib.store.files import digest


def _outline(node: Any) -> Any:
    """A syntax tree as nested lists. Empty fields are left out, since each version of Python has its own."""
    if isinstance(node, ast.Constant):
        return repr(node.value) if node.value != "" else None
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
        return None
    if isinstance(node, ast.AST):
        return [type(node).__name__, {name: part for name, field in ast.iter_fields(node) if (part := _outline(field))}]
    return [part for item in node if (part := _outline(item))] if isinstance(node, list) else node


@cache
def _functions_by_line(text: str) -> dict[int, list[Any]]:
    """The functions and lambdas in a file or a cell, by the line on which each begins, decorators included."""
    found: dict[int, list[Any]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            found.setdefault([*getattr(node, "decorator_list", []), node][0].lineno, []).append(node)
    return found


@cache
def _read(code: CodeType) -> tuple[str, list[str], list[str]]:
    """A digest of a function's source, the global names that it uses, and those with the attributes' names."""
    blocks = [code]
    for block in blocks:  # comprehensions and inner functions are blocks of their own
        blocks += filter(inspect.iscode, block.co_consts)
    try:
        nodes = _functions_by_line("".join(inspect.findsource(code)[0]))[code.co_firstlineno]
        source = _outline(ast.Module(nodes, []))
    except (OSError, SyntaxError, KeyError):  # it was typed at a prompt
        source = [[block.co_code.hex(), repr(block.co_consts), block.co_names] for block in blocks]
    steps = [step for block in blocks for step in dis.get_instructions(block)]
    used = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return digest(source), sorted(used), sorted({name for block in blocks for name in block.co_names})


class Code:
    """All that `function` can reach, given settings of the types `classes`."""

    def __init__(self, function: Callable[..., Any], classes: Iterable[type]) -> None:
        self._packages = {"thermolib", "__main__", function.__module__.split(".")[0]}
        self.parts: dict[str, Any] = {}
        self._describe([function, *classes])

    @property
    def digest(self) -> str:
        return digest(self.parts)

    @property
    def library_digest(self) -> str:
        """Of thermolib's own share, which another process imports for itself."""
        return digest({name: part for name, part in self.parts.items() if name.startswith("thermolib.")})

    def _is_followed(self, module: str | None) -> bool:
        return str(module).split(".")[0] in self._packages

    def _describe(self, value: Any) -> Any:
        if isinstance(value, None | bool | int | float | str | bytes | range | re.Pattern):
            return repr(value)
        if isinstance(value, list | tuple | dict):
            return [self._describe(item) for item in (value.items() if isinstance(value, dict) else value)]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if isinstance(value, Path):  # the rest of it depends on where thermolib is installed
            return value.name
        if is_dataclass(value) and not isinstance(value, type):
            return self._describe([type(value), vars(value)])
        if inspect.isfunction(inspect.unwrap(value)) or isinstance(value, type):
            return self._definition(inspect.unwrap(value))
        return getattr(value, "__name__", None) or joblib.hash(value)

    def _definition(self, value: Any) -> str:
        if not self._is_followed(value.__module__):
            return value.__name__
        name = f"{value.__module__}.{value.__qualname__}"
        if value.__name__ == "<lambda>":  # they all have this name
            name += _read(value.__code__)[0]
        if name not in self.parts:
            self.parts[name] = None  # for now, in case it reaches itself
            self.parts[name] = self._class(value) if isinstance(value, type) else self._function(value)
        return name

    def _function(self, function: FunctionType) -> Any:
        source, used, attributes = _read(function.__code__)
        reached = {name: function.__globals__[name] for name in used if name in function.__globals__}
        for name, module in list(reached.items()):
            if isinstance(module, ModuleType) and self._is_followed(module.__name__):
                members = {f"{name}.{key}": getattr(module, key) for key in attributes if hasattr(module, key)}
                reached |= {key: member for key, member in members.items() if not isinstance(member, ModuleType)}
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        return [source, self._describe([reached, enclosed, function.__defaults__, function.__kwdefaults__])]

    def _class(self, cls: type) -> Any:
        members = {}
        for name, member in vars(cls).items():
            if isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            member = inspect.unwrap(member)
            if inspect.isfunction(member):
                # Those that Python writes by itself, for a dataclass or for annotations, differ between its versions.
                generated = member.__code__.co_filename == "<string>" or member.__name__ == "__annotate__"
                if self._is_followed(member.__module__) and not generated:
                    members[name] = self._describe(member)
            elif not inspect.isdatadescriptor(member) and not (name.startswith("_") and name.islower()):
                members[name] = self._describe(member)
        return [members, self._describe([cls.__bases__, getattr(cls, "_field_defaults", None)])]
