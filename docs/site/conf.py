"""Sphinx's settings for `./dev docs`. The source folder is the checkout, so links work in both."""

from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build/docs"

project = "rill"
extensions = [
    "myst_parser",
    "sphinx_external_toc",
    "breathe",
    "sphinx.ext.autodoc",
    "autoapi.extension",
]
include_patterns = ["*.md", "docs/**", "examples/README.md", "tests/support/soft_hsa/README.md"]
external_toc_path = "docs/site/contents.yml"
myst_heading_anchors = 3
highlight_language = "none"

breathe_projects = {"rill": str(BUILD / "xml")}
breathe_default_project = "rill"

# Only the stubs have the signatures of the Python package's compiled functions.
autoapi_dirs = [str(BUILD / "stubs")]
autoapi_generate_api_docs = False
autoapi_add_toctree_entry = False
autodoc_member_order = "groupwise"
default_role = "code"

html_theme = "furo"
html_title = "rill"
html_show_copyright = False
html_copy_source = False
templates_path = ["."]
html_additional_pages = {"index": "index.html"}
