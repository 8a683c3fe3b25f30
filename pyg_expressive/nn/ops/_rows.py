"""Operations on rows that reduce nothing."""

import torch
from torch import Tensor

from pyg_expressive.nn import kernels
from pyg_expressive.nn.tuples import Layout, apply_to_state


def read_pairs_of(pairs: Tensor, layout: Layout, index: Tensor) -> Tensor:
    """The rows of a state of order 2 at checked pairs ``[2, P]``, and zeros where it has none."""
    rows = layout.locate(index.t(), check=False)
    return torch.where((rows >= 0).unsqueeze(1), pairs.index_select(0, rows.clamp(min=0)), 0)


def apply_to_rows(module: torch.nn.Module, h: Tensor, layout: Layout, k: int) -> Tensor:
    """``module(h)``, with the layout or the rows' graphs if it takes them."""
    fast = kernels.apply_to_rows(module, h)
    return apply_to_state(module, h, layout, k) if fast is None else fast


def apply_to_columns(module: torch.nn.Module, *columns: Tensor) -> Tensor:
    """``module(torch.cat(columns, dim=1))``."""
    fast = kernels.apply_to_columns(module, columns)
    if fast is not None:
        return fast
    return module(torch.cat(columns, dim=1) if len(columns) > 1 else columns[0])


def times_matrix(rows: Tensor, matrix: Tensor) -> Tensor:
    """``rows @ matrix``."""
    fast = kernels.times_matrix(rows, matrix)
    return rows @ matrix if fast is None else fast


def add_branch(
    h: Tensor,
    branch: Tensor,
    norm: torch.nn.Module,
    dropout: torch.nn.Module | None,
    layout: Layout,
    k: int,
) -> Tensor:
    """``h + dropout(norm(branch))``."""
    if (fast := kernels.add_normalized(h, branch, norm, dropout)) is not None:
        return fast
    branch = apply_to_state(norm, branch, layout, k)
    return h + (branch if dropout is None else dropout(branch))
