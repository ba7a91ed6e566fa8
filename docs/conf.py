"""Sphinx settings."""

import rdr

project = "rdr"
author = "The rdr developers"
copyright = "2027, the rdr developers"
release = rdr.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.mathjax"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "code"
numpydoc_show_class_members = False
html_theme = "furo"
html_title = "rdr"
autodoc_inherit_docstrings = False
