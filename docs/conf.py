import pyg_expressive

project = "pyg_expressive"
release = pyg_expressive.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
napoleon_custom_sections = ["Shapes"]
html_theme = "furo"
html_title = project
