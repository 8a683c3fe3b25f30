"""Runs any PyG model on graphs and on relabelled copies, for ``separation`` and ``testing``."""
