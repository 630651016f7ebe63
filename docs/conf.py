"""The book: the committed notebooks and the manual, which `make book` builds without running any of them."""

from importlib import metadata

project, author, release = "thermolib", "The thermolib authors", metadata.version("thermolib")
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
include_patterns = ["index.md", "CHANGELOG.md", "docs/*.md", "notebooks/*.ipynb"]

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_code_prompt_show, nb_code_prompt_hide = "Show the bookkeeping", "Hide the bookkeeping"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"

html_theme, html_title = "sphinx_book_theme", "thermolib"
html_theme_options = {"use_download_button": False, "use_fullscreen_button": False, "footer_content_items": []}
html_static_path, html_css_files = ["style"], ["book.css"]
html_copy_source = False
