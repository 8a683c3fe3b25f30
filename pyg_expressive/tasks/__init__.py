"""Predictors that need no tuning, and the training loop under them."""

from pyg_expressive.tasks._few_labels import FewLabels
from pyg_expressive.tasks._fit import Training, fit
from pyg_expressive.tasks._graph_predictor import GraphPredictor
from pyg_expressive.tasks._link_predictor import LinkPredictor
from pyg_expressive.tasks._link_scores import LinkScores
from pyg_expressive.tasks._optimizers import Muon

__all__ = ["FewLabels", "GraphPredictor", "LinkPredictor", "LinkScores", "Muon", "Training", "fit"]
