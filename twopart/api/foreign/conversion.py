"""Chooses how an object is read, by its class. No package is imported to recognise one."""

import numbers
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from twopart.api.foreign import columns, tables, tensors
from twopart.api.foreign.losses import Loss, lost_mask, lost_type, lost_unit, lost_zone, refusing
from twopart.api.selection import Array
from twopart.buffers import offers_array

_LABELS = (type(None), str, bytes, numbers.Number, np.generic, np.dtype, os.PathLike, range, slice)
_DEEPEST_LABEL = 8
"""How far lists and dicts are looked into. It also ends a cycle."""


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_label(value: object, depth: int = 0) -> bool:
    """Whether it is text or numbers, such as a name, a shape or a dict of attributes."""
    if isinstance(value, dict | list | tuple | set) and depth < _DEEPEST_LABEL:
        members = value.values() if isinstance(value, dict) else value
        return all(_is_label(member, depth + 1) for member in members)
    return isinstance(value, _LABELS)


def _contents(data: Any) -> dict[str, Any]:
    """The attributes of an object that are not labels, by name."""
    state: Any = object.__getstate__(data)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    attributes = (in_dict or {}) | (in_slots or {})
    return {name: value for name, value in attributes.items() if not _is_label(value)}


def _unexplained(name: str) -> Loss:
    return Loss(
        f"has an attribute {name!r}, which an array would lose; if its values are all that you "
        "need, pass np.asarray of it"
    )


def _require_plain_values(data: Any) -> None:
    """A mask, unit or zone changes what the values mean, even if it is only text."""
    if np.any(getattr(data, "mask", False)):
        raise lost_mask()
    for name, loss in (("unit", lost_unit), ("units", lost_unit), ("tz", lost_zone)):
        if (value := getattr(data, name, None)) is not None:
            raise loss(value)


def _from_unknown(data: Any) -> Array:
    """Taken if it is a tensor, or if all that it holds is one array and labels."""
    if not offers_array(data):
        raise lost_type(type(data).__name__)
    _require_plain_values(data)
    is_array = isinstance(data, np.ndarray)
    if hasattr(type(data), "__dlpack__") and not is_array:
        return tensors.from_exporter(data)
    for rank, (name, value) in enumerate(_contents(data).items()):
        if is_array or rank or not offers_array(value):
            raise _unexplained(name)
        if type(value) is not np.ndarray:
            _converted(value)
    array: Array = np.asanyarray(data.__array__())  # numpy would prefer a flat buffer to this.
    declared = getattr(data, "dtype", None)
    if isinstance(declared, np.dtype) and declared != array.dtype:
        raise Loss(f"has the dtype {declared}, but gives an array of {array.dtype}")
    return array


def _from_torch(tensor: Any) -> Array:
    """A subclass from elsewhere may keep what its values mean, such as scales, in attributes."""
    array = tensors.from_torch(tensor)
    if _package_of(type(tensor)) != "torch":
        for name in _contents(tensor):
            raise _unexplained(name)
    return array


def _converted(data: Any) -> Array:
    if isinstance(data, np.ma.MaskedArray):
        raise lost_mask()
    if _package_of(type(data)) == "numpy":
        return np.asarray(data)
    lineage = ((_package_of(kind), kind.__name__) for kind in type(data).__mro__)
    array = next(filter(None, map(_READERS.get, lineage)), _from_unknown)(data)
    # An object may hand over an array that is itself of a subclass, such as a masked one.
    return array if type(array) is np.ndarray else _converted(array)


_READERS: dict[tuple[str, str], Callable[[Any], Array]] = {
    ("torch", "Tensor"): _from_torch,
    ("pandas", "Series"): columns.from_pandas,
    ("pandas", "Index"): columns.from_pandas,
    ("pandas", "ExtensionArray"): columns.from_pandas,
    ("pandas", "DataFrame"): partial(tables.from_pandas, convert=_converted),
    ("polars", "Series"): columns.from_polars,
    ("polars", "DataFrame"): partial(tables.from_polars, convert=_converted),
    ("pyarrow", "Array"): columns.from_arrow,
    ("pyarrow", "ChunkedArray"): columns.from_arrow,
    ("pyarrow", "Table"): partial(tables.from_arrow, convert=_converted),
    ("pyarrow", "RecordBatch"): partial(tables.from_arrow, convert=_converted),
    ("astropy", "Column"): columns.from_astropy,
    ("astropy", "Table"): partial(tables.from_astropy, convert=_converted),
    # These wrap an array of any package, which is judged as itself.
    ("dask", "Array"): lambda lazy: _converted(lazy.compute()),
    ("dask", "FrameBase"): lambda lazy: _converted(lazy.compute()),
    ("xarray", "DataArray"): lambda labelled: _converted(labelled.data),
    ("xarray", "NamedArray"): lambda labelled: _converted(labelled.data),
    ("xarray", "Dataset"): np.asanyarray,  # It refuses, and says what to do.
    # These store numpy's own dtypes.
    ("h5py", "Dataset"): np.asanyarray,
    ("h5netcdf", "Variable"): np.asanyarray,
    ("zarr", "Array"): np.asanyarray,
    ("twopart", "LazyArray"): np.asanyarray,
}
"""By a class's package and name. Each raises a Loss rather than lose more than labels."""


def converted(data: Any) -> Array:
    """An object that offers an array, as a plain numpy one; or an InputError."""
    with refusing(f"this {type(data).__name__}"):
        return _converted(data)
