"""The HDF5 filter. Importing this module registers it with h5py, for writing and for reading."""

import atexit
import ctypes
import logging
import sys
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any, NoReturn

import h5py
import numpy as np

from twopart.codecs import hdf5_library as library
from twopart.codecs.hdf5_chunks import Before, Chunks
from twopart.jit.library import support
from twopart.options import Options

FILTER_ID = 0x8000 | int.from_bytes(b"2P")
"""45648, in the range that HDF5 leaves for private use."""
_READING = h5py.h5z.FLAG_REVERSE


class Twopart(h5py.filters.FilterRefBase):  # type: ignore[misc]
    """Pass it as `create_dataset(..., **Twopart())`. Each chunk becomes a .2p file."""

    filter_id = FILTER_ID

    def __init__(self, effort: int = 2) -> None:
        self.filter_options = (Options(effort=effort).effort,)

    def __repr__(self) -> str:
        return f"Twopart(effort={self.filter_options[0]})"


def _raise_on_return(interrupt: KeyboardInterrupt) -> None:
    """Raise it again in the Python frame that called HDF5, as soon as that frame goes on.

    A second signal would not do: Python drops one that lands in a finaliser, and h5py runs several
    just as its call ends.
    """

    def trace(*_: object) -> NoReturn:
        raise interrupt  # This also turns tracing off again.

    if interrupt.__traceback__ and (caller := interrupt.__traceback__.tb_frame.f_back):
        caller.f_trace = trace
        sys.settrace(lambda *_: None)  # A frame's own trace function runs only while one is set.


def _report(outcome: str, error: BaseException) -> None:
    """No exception can pass through HDF5, and HDF5 2 drops a filter's message, so it is logged."""
    if isinstance(error, KeyboardInterrupt):
        _raise_on_return(error)
    else:
        logging.getLogger("twopart").error("twopart %s: %s", outcome, str(error) or repr(error))


@CFUNCTYPE(None, library.hid_t, library.hid_t, library.hid_t, POINTER(c_int))  # type: ignore[untyped-decorator]
def _describe_chunks(plist: int, datatype: int, _space: int, status: Any) -> None:
    """Called as a dataset is made: adds its chunks' dtype and shape to the filter's parameters."""
    try:
        filters = library.filters(plist)
        numbers = [number for number, _, _ in filters]
        earlier = tuple(numbers[: numbers.index(FILTER_ID)])
        _, flags, effort = filters[len(earlier)]
        known = {(): Before.NONE, (h5py.h5z.FILTER_SHUFFLE,): Before.SHUFFLE}
        chunks = Chunks.of_dataset(
            (Options() if effort is None else Options(effort=effort)).effort,
            known.get(earlier, Before.OTHERS),
            library.type_size(datatype),
            library.numpy_dtype(datatype),
            library.chunk_shape(plist),
        )
        library.set_parameters(plist, FILTER_ID, flags, chunks.parameters())
        status[0] = 0
    except BaseException as error:
        _report("cannot filter this dataset", error)


def _replace(buffer: Any, room: Any, length: Any, data: bytes) -> None:
    """HDF5 frees the new buffer, so it must come from HDF5's allocator, as the old one did.

    It is never smaller than the old one: in a copy of a dataset, HDF5 reuses it for the next chunk.
    """
    size = max(len(data), room[0])
    if not (new := library.allocate(size, False)):
        raise MemoryError
    ctypes.memmove(new, data, len(data))
    # One statement with no call, so no signal handler runs between setting buffer and sizes.
    old, buffer[0], room[0], length[0] = buffer[0], new, size, len(data)
    library.free(old)


@CFUNCTYPE(
    None, c_uint, c_size_t, c_void_p, c_size_t, POINTER(c_size_t), c_void_p, POINTER(c_size_t)
)  # type: ignore[untyped-decorator]
def _code_chunk(
    flags: int, count: int, values: int, length: int, room: Any, buffer: int, new_length: Any
) -> None:
    """Replace the `length` bytes in `*buffer`, and set `*room` and `*new_length`.

    If it does nothing, a read fails, and a write stores the chunk as it is.
    """
    try:
        # HDF5 skips `_set_local` for strings of variable length. Their chunks hold only addresses.
        if count <= 1 and not flags & _READING:
            return
        chunks = Chunks.from_parameters(ctypes.cast(values, POINTER(c_uint))[:count])
        pointer = ctypes.cast(buffer, POINTER(c_void_p))
        # A copy, since an exception may keep a view alive after HDF5 has freed the buffer.
        data = np.frombuffer(bytes((ctypes.c_char * length).from_address(pointer[0])), np.uint8)
        if coded := chunks.decode(data) if flags & _READING else chunks.encode(data):
            _replace(pointer, room, new_length, coded)
    except BaseException as error:
        _report("cannot read a chunk" if flags & _READING else "left a chunk uncompressed", error)


class _FilterClass(ctypes.Structure):
    """HDF5's H5Z_class2_t."""

    _fields_ = (
        *((name, c_int) for name in ("version", "id", "encoder_present", "decoder_present")),
        ("name", c_char_p),
        *((name, c_void_p) for name in ("can_apply", "set_local", "filter")),
    )


@atexit.register
def _flush_datasets() -> None:
    """Chunks still in HDF5's cache are compressed while Python can do it."""
    for dataset in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET):
        with suppress(OSError, RuntimeError, ValueError):  # Closing it meets the same error.
            if dataset.get_create_plist().get_filter_by_id(FILTER_ID):
                dataset.flush()


def _guarded(name: str, callback: Any) -> c_void_p:
    """The function of this name in jit/compiler/support.py, which from now on calls `callback`."""
    c_void_p.in_dll(support(), f"{name}_callback").value = ctypes.cast(callback, c_void_p).value
    return ctypes.cast(support()[name], c_void_p)


def _register() -> None:
    functions = _guarded("hdf5_set_local", _describe_chunks), _guarded("hdf5_filter", _code_chunk)
    described = _FilterClass(1, FILTER_ID, 1, 1, b"twopart", None, *functions)
    # HDF5 keeps pointers into these for longer than this module lasts.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((described, _describe_chunks, _code_chunk)))
    h5py.h5z.register_filter(ctypes.addressof(described))


_register()
