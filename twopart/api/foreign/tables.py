"""Tables as one array. Each column must be taken by itself, and keep its values in that array."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from twopart.api.foreign.losses import Loss, refusing
from twopart.api.selection import Array

Convert = Callable[[Any], Array]
_NUMBERS = "biufc"
_APART = "compress each column by itself"


def _subject(table: Any, name: object) -> str:
    return f"column {name!r} of this {type(table).__name__}"


def _require_exact(column: Array, joint: np.dtype[Any]) -> None:
    if column.dtype.kind in "iu" and joint.kind in "fc":
        exact = 2 ** (np.finfo(joint).nmant + 1)
        is_kept = max(-int(column.min(initial=0)), int(column.max(initial=0))) <= exact
    elif column.dtype.kind in "mM":
        there_and_back = column.astype(joint).astype(column.dtype)
        is_kept = np.array_equal(there_and_back, column, equal_nan=True)
    else:
        is_kept = True
    if not is_kept:
        raise Loss(f"would have its values changed, in one array of {joint}; {_APART}")


def _matrix(table: Any, named: Iterable[tuple[object, Any]], convert: Convert) -> Array:
    """The columns side by side, in the one dtype that numpy would promote them to."""
    columns: list[tuple[object, Array]] = []
    for name, given in named:
        with refusing(_subject(table, name)):
            column = convert(given)
            first = columns[0][1] if columns else column
            kinds = {column.dtype.kind, first.dtype.kind}
            if column.ndim != 1 or not (len(kinds) == 1 or kinds <= set(_NUMBERS)):
                raise Loss(f"cannot share one array with the other columns; {_APART}")
        columns.append((name, column))
    if not columns:
        return np.empty((len(table), 0))
    joint = np.result_type(*{column.dtype for _, column in columns})
    for name, column in columns:
        with refusing(_subject(table, name)):
            _require_exact(column, joint)
    return np.stack([column for _, column in columns], axis=1, dtype=joint)


def from_pandas(table: Any, convert: Convert) -> Array:
    return _matrix(table, table.items(), convert)


def from_polars(table: Any, convert: Convert) -> Array:
    return _matrix(table, table.to_dict().items(), convert)


def from_arrow(table: Any, convert: Convert) -> Array:
    return _matrix(table, zip(table.schema.names, table.columns, strict=True), convert)


def from_astropy(table: Any, convert: Convert) -> Array:
    """A record array, in which each column keeps its name and dtype."""
    for name, column in table.columns.items():
        with refusing(_subject(table, name)):
            convert(column)
    return np.asarray(table)
