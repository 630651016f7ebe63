"""Notebooks for JupyterLab: editable copies, and a server that leaves alone those that are only opened.

JupyterLab writes its kernel's `language_info`, which names Python's exact version, into any notebook that has another.
"""

from pathlib import Path
from typing import Any

import jupytext
from ipykernel.ipkernel import IPythonKernel
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from nbformat import NotebookNode

from thermolib.companion.catalogue import NOTEBOOKS, all_notebooks
from thermolib.companion.runner import read_notebook
from thermolib.errors import InputError


def for_this_python(notebook: NotebookNode) -> NotebookNode:
    """`notebook`, with the `language_info` of this Python's kernel."""
    notebook.metadata["language_info"] = IPythonKernel.language_info
    return notebook


class Contents(AsyncLargeFileManager):
    """Serves each notebook as if this Python had written it. The task `lab` uses it."""

    async def get(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        model = await super().get(*arguments, **options)
        if model["type"] == "notebook" and model["content"]:
            for_this_python(model["content"])
        return model


def copy_notebooks(folder: Path) -> None:
    """Editable copies, paired, and the manual that they link to.

    An existing copy may hold a user's work, so it is never replaced.
    """
    copies = {source: folder / source.name for source in all_notebooks()}
    for copy in copies.values():
        if copy.exists() or copy.with_suffix(".ipynb").exists():
            raise InputError(f"{folder} already holds {copy.stem}: choose a new folder.")
    if (folder / "docs").exists():
        raise InputError(f"{folder} already holds docs: choose a new folder.")
    (folder / "docs").mkdir(parents=True)
    for page in (NOTEBOOKS.parent / "docs").glob("*.md"):
        text = page.read_text(encoding="utf-8").replace("](../notebooks/", "](../")
        (folder / "docs" / page.name).write_text(text, encoding="utf-8")
    for source, copy in copies.items():
        copy.write_text(source.read_text(encoding="utf-8").replace("](../docs/", "](docs/"), encoding="utf-8")
        jupytext.write(for_this_python(read_notebook(copy)), copy.with_suffix(".ipynb"))
