"""Columns of pandas, polars, Arrow and astropy, whose types say more than a numpy dtype can."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from twopart.api.foreign.losses import lost_nulls, lost_type, lost_unit, lost_zone
from twopart.api.selection import Array

_MARKS_GAPS = "fcmM"
"""The kinds of dtype with a value of their own for what is missing: NaN or NaT."""


def _numpy_dtype(declared: Any) -> np.dtype[Any]:
    """The numpy dtype of the values of a pandas dtype."""
    if isinstance(declared, np.dtype):
        return declared
    if zone := getattr(getattr(declared, "pyarrow_dtype", declared), "tz", None):
        raise lost_zone(zone)
    pandas = sys.modules["pandas"]
    if isinstance(declared, pandas.CategoricalDtype):
        return _numpy_dtype(declared.categories.dtype)
    if isinstance(declared, pandas.SparseDtype):
        return _numpy_dtype(declared.subtype)
    if hasattr(declared, "numpy_dtype"):
        return _numpy_dtype(declared.numpy_dtype)
    raise lost_type(declared)


def from_pandas(column: Any) -> Array:
    """A missing float becomes NaN, unless the column also has NaNs that are not missing."""
    dtype, array = _numpy_dtype(column.dtype), np.asarray(column)
    if array.dtype.kind in _MARKS_GAPS and array.dtype == dtype:
        if not isinstance(column.dtype, np.dtype):
            missing = np.asarray(column.isna())
            if missing.any() and not np.array_equal(missing, np.isnan(array)):
                raise lost_nulls()
        return array
    if array.dtype == dtype and not dtype.hasobject:
        return array
    raise lost_nulls() if not dtype.hasobject and column.isna().any() else lost_type(column.dtype)


def _require_plain_polars(column: Any) -> None:
    polars, declared = sys.modules["polars"], column.dtype
    if column.null_count():
        raise lost_nulls()
    if zone := getattr(declared, "time_zone", None):
        raise lost_zone(zone)
    if declared == polars.Array:  # Rows of one length, which become a further axis.
        _require_plain_polars(column.reshape((-1,)))
        return
    is_number = (declared.is_integer() or declared.is_float()) and "128" not in str(declared)
    others = polars.Boolean, polars.Date, polars.Datetime, polars.Duration
    if not is_number and declared not in others:
        raise lost_type(declared)


def from_polars(column: Any) -> Array:
    _require_plain_polars(column)
    return np.asarray(column)


def from_arrow(column: Any) -> Array:
    types, declared = sys.modules["pyarrow"].types, column.type
    # An encoded column does not count the nulls among its distinct values.
    if types.is_dictionary(declared):
        return from_arrow(column.cast(declared.value_type))
    if types.is_run_end_encoded(declared):
        return from_arrow(import_module("pyarrow.compute").run_end_decode(column))
    if column.null_count:
        raise lost_nulls()
    if zone := getattr(declared, "tz", None):
        raise lost_zone(zone)
    is_number = types.is_integer(declared) or types.is_floating(declared)
    is_time = types.is_timestamp(declared) or types.is_duration(declared) or types.is_date(declared)
    if not (is_number or is_time or types.is_boolean(declared)):
        raise lost_type(declared)
    return np.asarray(column)


def from_astropy(column: Any) -> Array:
    if column.unit:
        raise lost_unit(column.unit)
    return np.asarray(column)
