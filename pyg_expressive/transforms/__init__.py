"""Transforms that annotate graphs with Weisfeiler-Leman colours."""

from pyg_expressive.transforms._color_vocabulary import ColorVocabulary
from pyg_expressive.transforms._wl_colors import WLColors

__all__ = ["ColorVocabulary", "WLColors"]
