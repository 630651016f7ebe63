"""Finds the repository's address, so that no file has to name it and a fork's book links to the fork."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from sphinx.application import Sphinx

BRANCH = "main"
COLAB_BRANCH = "colab-notebooks"  # where the book's workflow puts the notebooks that install thermolib


def web_address(remote: str) -> str:
    """The web page of a git remote, without any user name or password. It is empty for a folder or an SSH alias."""
    with_scheme = re.sub(r"^([^/:]+):(?!//)", r"ssh://\1/", remote)  # as in git@host:owner/name
    parts = urlsplit(with_scheme)
    if "." not in (parts.hostname or ""):
        return ""
    site = f"{parts.scheme}://{parts.netloc.split('@')[-1]}" if "http" in parts.scheme else f"https://{parts.hostname}"
    return f"{site}/{parts.path.strip('/').removesuffix('.git')}"


def address_of(checkout: Path) -> str:
    """That of the repository whose GitHub workflow this is, or else of the remote `origin`, or else empty."""
    if name := os.environ.get("GITHUB_REPOSITORY"):
        return f"{os.environ['GITHUB_SERVER_URL']}/{name}"
    if not (checkout / ".git").exists():  # an unpacked archive, which may lie inside another project's checkout
        return ""
    remote = subprocess.run(["git", "remote", "get-url", "origin"], cwd=checkout, capture_output=True, text=True)
    return web_address(remote.stdout.strip())


def colab_address(address: str, notebook: str) -> str:
    """Where Colab opens the file `notebook`. It is empty unless the repository is on GitHub, as Colab requires."""
    if not address.startswith("https://github.com/"):
        return ""
    return f"https://colab.research.google.com/github{urlsplit(address).path}/blob/{COLAB_BRANCH}/{notebook}"


def setup(app: Sphinx) -> None:
    """Adds the setting `repository`, which `sphinx-build -D repository=ADDRESS` overrides."""
    app.add_config_value("repository", address_of(app.srcdir), "env")
