"""The book: the committed notebooks and the manual, which `make book` builds without running any of them."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "extensions"))

project, author, release = "thermolib", "The thermolib authors", metadata.version("thermolib")
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
extensions += ["repository", "manual_pages", "notebook_pages", "claims_page"]
include_patterns = ["index.md", "CHANGELOG.md", "docs/*.md", "notebooks/*.ipynb"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3

highlight_language = "text"  # unless a block names its language
default_role = "literal"
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 80
python_use_unqualified_type_names = True
napoleon_numpy_docstring, napoleon_use_ivar = False, True
toc_object_entries_show_parents = "hide"

html_theme, html_title = "sphinx_book_theme", "thermolib"
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": [],
    # With anything here the page gets a second, hidden header, whose menu buttons take the visible ones' clicks.
    "navbar_persistent": [],
}
html_static_path, html_css_files, html_js_files = ["style"], ["book.css", "claims.css"], ["book.js"]
html_copy_source = False
