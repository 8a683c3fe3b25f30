"""Batching by tuple count."""

from pyg_expressive.loader._tuple_batch_sampler import TupleBatchSampler

__all__ = ["TupleBatchSampler"]
