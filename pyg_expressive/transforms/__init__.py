"""Transforms that annotate graphs with Weisfeiler-Leman colours or with features of pairs."""

from pyg_expressive.transforms._add_pair_features import AddPairFeatures
from pyg_expressive.transforms._color_vocabulary import ColorVocabulary
from pyg_expressive.transforms._wl_colors import WLColors

__all__ = ["AddPairFeatures", "ColorVocabulary", "WLColors"]
