"""Reads numbers and attributes."""

import ast
import contextlib
import re
from typing import Any

NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
WHOLE_NUMBER = re.compile(r"\d+(\.0*)?")
POINT_AND_GROUPS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
COMMA_AND_GROUPS = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][+-]?\d+)?")
# A number in any spelling, such as 1,200 or 5% or $3.
NUMBER_LIKE = re.compile(r"\W*\d[\d\W]*([eE][+-]?\d+)?")
MISSING = {"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N"}
NUMPY_SCALAR = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")


def read_column(fields: list[str]) -> list[Any]:
    """Turns numbers into numbers. ``1,200`` stays text unless its column shows what a comma is."""
    readings = [(_with_point(field), _with_comma(field)) for field in fields]
    needs_point = any(point is not None and comma is None for point, comma in readings)
    needs_comma = any(point is None and comma is not None for point, comma in readings)
    values: list[Any] = []
    for field, (point, comma) in zip(fields, readings, strict=True):
        if point is None or comma is None or point == comma:
            value = comma if point is None else point
        elif needs_point != needs_comma:
            value = point if needs_point else comma
        else:
            value = None if "," in field else point
        values.append(field if value is None else value)
    return values


def read_dictionary(text: str) -> dict[str, Any]:
    """The attributes with which networkx ends a line."""
    try:
        return dict(ast.literal_eval(NUMPY_SCALAR.sub(r"\1", text)).items())
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError):
        raise ValueError(f"{text[:40]!r} is not a dictionary of plain values") from None


def _with_point(field: str) -> float | None:
    if POINT_AND_GROUPS.fullmatch(field):
        return _number(field.replace(",", ""))
    return _number(field) if NUMBER.fullmatch(field) else None


def _with_comma(field: str) -> float | None:
    if COMMA_AND_GROUPS.fullmatch(field):
        return _number(field.replace(".", "").replace(",", "."))
    return None


def _number(text: str) -> float:
    with contextlib.suppress(ValueError):
        return int(text)  # Long integers differ in digits that a float does not keep.
    return float(text)
