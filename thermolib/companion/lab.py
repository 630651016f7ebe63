"""Keeps JupyterLab from changing a notebook that has only been opened.

It writes the kernel's `language_info`, which names the exact version of Python, into any notebook that has another.
"""

from typing import Any

from ipykernel.ipkernel import IPythonKernel
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from nbformat import NotebookNode


def for_this_python(notebook: NotebookNode) -> NotebookNode:
    """`notebook`, with the `language_info` of this Python's kernel."""
    notebook.metadata["language_info"] = IPythonKernel.language_info
    return notebook


class Contents(AsyncLargeFileManager):
    """Serves each notebook as if this Python had written it. `make lab` uses it."""

    async def get(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        model = await super().get(*arguments, **options)
        if model["type"] == "notebook" and model["content"]:
            for_this_python(model["content"])
        return model
