"""Chooses the attributes that label nodes and arcs, and hashes them by value."""

import hashlib
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyg_expressive._graph import as_rows, check_integer
from pyg_expressive._jit import kernel
from pyg_expressive.wl._hashing import Hashes, Indices, combine
from pyg_expressive.wl._threads import parallel_for

Names = str | Sequence[str] | None
Columns = int | Sequence[int] | slice | None

_DEFAULT_NAMES = {"node": ("x",), "edge": ("edge_attr", "edge_weight")}
KERNEL_DTYPES = (torch.float32, torch.float64, torch.int64)
_NAN_CODE = 0x5BD1E9955BD1E995
_FIRST_WEIGHT_COLUMN = 2**32


@dataclass(frozen=True)
class LabelChoice:
    """The attributes, and the columns of them laid side by side, that label each ``unit``."""

    unit: str
    names: tuple[str, ...]
    required: bool
    columns: tuple[int, ...] | slice | None


def choose_labels(unit: str, names: Names, columns: Columns) -> LabelChoice:
    """Checks the options ``{unit}_attrs`` and ``{unit}_columns``."""
    chosen = _DEFAULT_NAMES[unit] if names is None else _as_tuple(names)
    if not all(isinstance(name, str) for name in chosen):
        raise TypeError(f"'{unit}_attrs' must be a list of attribute names, got {names!r}")
    if isinstance(columns, slice):
        parts = (columns.start, columns.stop, columns.step)
        columns = slice(*(None if part is None else _as_column(unit, part) for part in parts))
        if columns.step == 0:
            raise ValueError(f"'{unit}_columns' must not have a step of zero")
    elif columns is not None:
        columns = tuple(_as_column(unit, column) for column in _as_tuple(columns))
    return LabelChoice(unit, chosen, names is not None, columns)


def _as_tuple(values: Any) -> tuple[Any, ...]:
    if isinstance(values, (Tensor, np.ndarray)):
        values = values.tolist()
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    # A set's order changes from one process to the next.
    return tuple(sorted(values) if isinstance(values, set) else values) if is_many else (values,)


def _as_column(unit: str, column: Any) -> int:
    return check_integer(f"{unit}_columns", column, -(2**63))


@kernel
def _float_code(value: float) -> Any:
    """An integer that stands for ``value``: itself where it is one."""
    if value != value:
        return _NAN_CODE
    if -(2.0**63) <= value < 2.0**63 and np.float64(np.int64(value)) == value:
        return np.int64(value)
    return np.int64(combine(np.float64(value).view(np.uint64), np.uint64(_NAN_CODE)))


@kernel
def add_columns(values: NDArray[Any], offset: int, out: Hashes, start: int, stop: int) -> None:
    """Adds to ``out`` the hashes of the columns ``offset, offset + 1, …`` of each row."""
    width = values.shape[1]
    # Zeros, which are most of a one-hot row, add nothing; the width accounts for them.
    width_term = np.uint64(width) * np.uint64(0xA0761D6478BD642F)
    for row in range(start, stop):
        total = width_term
        for column in range(width):
            value = values[row, column]
            if value != 0:
                code = np.int64(value) if isinstance(value, int) else _float_code(np.float64(value))
                total += combine(combine(np.uint64(code), np.uint64(0)), np.uint64(offset + column))
        out[row] += total


def _scalar_code(name: str, value: Any) -> int:
    if isinstance(value, numbers.Integral):
        value = int(value)
        if -(2**63) <= value < 2**63:
            return value
        if value.bit_length() < 1024 and float(value) == value:
            return _float_code(float(value))
        text = b"integer " + hex(value).encode()
    elif isinstance(value, numbers.Real):
        return _float_code(float(value))
    elif isinstance(value, str):
        text = b"text " + value.encode(errors="surrogatepass")
    else:
        raise TypeError(f"'{name}' must hold real numbers or strings, got {type(value).__name__}")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little", signed=True)


def _encode_objects(name: str, values: Iterable[Any]) -> Indices:
    """Turns Python labels, one scalar or vector a row, into integers that compare as they do."""
    rows = []
    for value in values:
        if isinstance(value, (Tensor, np.ndarray, np.generic)):
            value = value.tolist()
        row = value if isinstance(value, (list, tuple)) else (value,)
        rows.append([_scalar_code(name, scalar) for scalar in row])
    widths = sorted({len(row) for row in rows}) or [0]
    if len(widths) > 1:
        raise ValueError(f"'{name}' must have rows of one length, got lengths {widths}")
    return np.array(rows, np.int64).reshape(len(rows), widths[0])


def _as_matrix(name: str, values: Any, count: int, unit: str) -> NDArray[Any]:
    if not isinstance(values, Tensor):
        if isinstance(values, (list, tuple, np.ndarray)):
            values = torch.from_numpy(_encode_objects(name, values))
    elif values.dtype not in KERNEL_DTYPES:
        if values.is_complex():
            raise TypeError(f"'{name}' must hold real numbers or strings, got {values.dtype}")
        if values.dtype == torch.uint64:
            values = torch.from_numpy(_encode_objects(name, values.tolist()))
        values = values.float() if values.is_floating_point() else values.long()
    values = as_rows(name, values, count, unit)
    if values.layout != torch.strided:
        values = values.to_dense()
    return np.ascontiguousarray(values.numpy(force=True))


def _select_columns(choice: LabelChoice, blocks: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Returns the chosen columns one by one, since no dtype holds the values of all blocks."""
    columns = [column for block in blocks for column in block.T]
    if isinstance(choice.columns, slice):
        chosen = columns[choice.columns]
    else:
        chosen = []
        for index in choice.columns or ():
            if not -len(columns) <= index < len(columns):
                raise ValueError(
                    f"'{choice.unit}_columns' asks for column {index}, but the attributes "
                    f"{list(choice.names)} have {len(columns)} columns"
                )
            chosen.append(columns[index])
    return [np.ascontiguousarray(column).reshape(-1, 1) for column in chosen]


def hash_labels(choice: LabelChoice, attributes: dict[str, Any], count: int) -> Hashes:
    """Returns a number for each of ``count`` rows that is equal where their labels are."""
    labels = np.zeros(count, np.uint64)
    blocks, weights = [], None
    for name in choice.names:
        values = attributes.get(name)
        if values is not None:
            blocks.append(_as_matrix(name, values, count, choice.unit))
            if name == "edge_weight":
                weights = blocks[-1]
        elif choice.required and count > 0:
            raise ValueError(
                f"'{choice.unit}_attrs' names {name!r}, which the graph does not have; "
                f"it has {sorted(map(str, attributes))}"
            )
    if choice.columns is not None and count > 0:
        blocks, weights = _select_columns(choice, blocks), None
    offset = 0
    for block in blocks:
        steps = block.shape[1] // 4 + 1
        if block is weights:
            terms = np.zeros_like(labels)
            parallel_for(add_columns, count, steps, block, _FIRST_WEIGHT_COLUMN, terms)
            # A weight of one is no weight, so that a sparse matrix of ones is the plain graph.
            labels += terms * (block != 1).any(axis=1)
        else:
            parallel_for(add_columns, count, steps, block, offset, labels)
            offset += block.shape[1]
    return labels
