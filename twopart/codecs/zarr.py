"""The Zarr v3 codec: from an array to bytes, so that the models see dtype and shape."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

import twopart
from twopart.codecs.configuration import NAME, Configuration
from twopart.cores import available_cores
from twopart.errors import CorruptDataError, InputError, LimitError

_From = TypeVar("_From")
_To = TypeVar("_To")
_CORES: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()
"""More threads than cores would only take the GIL and the caches from each other."""


async def _off_the_loop(
    code: Callable[[_From, ArraySpec], _To], chunks: Iterable[tuple[_From | None, ArraySpec]]
) -> list[_To | None]:
    """Code a whole batch in one executor call. The base class would make a task for each chunk."""
    batch = list(chunks)
    if all(chunk is None for chunk, _ in batch):
        return [None] * len(batch)
    loop = asyncio.get_running_loop()
    async with _CORES.setdefault(loop, asyncio.Semaphore(available_cores())):
        return await loop.run_in_executor(
            None, lambda: [None if chunk is None else code(chunk, spec) for chunk, spec in batch]
        )


def _little(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Zarr's metadata holds no byte order, so a writer's and a reader's may differ."""
    return dtype.newbyteorder("<")


def _as_declared(array: np.ndarray[Any, Any], spec: ArraySpec) -> np.ndarray[Any, Any]:
    """The array's little-endian bytes, with the dtype and shape that `spec` declares.

    A filter may hand on another dtype or shape than it declares, as BitRound and Delta do. Zarr's
    own serializer keeps the bytes, and the filter relies on that, so values are never converted.
    """
    dtype = _little(spec.dtype.to_native_dtype())
    array = array.astype(_little(array.dtype), copy=False)
    if (array.dtype, array.shape) == (dtype, spec.shape):
        return array.view(dtype)
    if array.nbytes != math.prod(spec.shape) * dtype.itemsize:
        raise InputError(
            f"a filter gave {array.dtype} {array.shape}, but declares {dtype} {spec.shape}"
        )
    return array.ravel().view(dtype).reshape(spec.shape)


@dataclass(frozen=True, init=False)
class TwopartCodec(Configuration, ArrayBytesCodec):
    """Pass it as `serializer`, with `compressors=None`.

    `model`, from `twopart.fit` on sample chunks, is then stored once, in the array's metadata.
    Without one, each chunk is a .2p file with a model of its own, searched for with `effort`.
    """

    is_fixed_size = False

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls._from_json(data.get("configuration") or {})

    def to_dict(self) -> dict[str, Any]:
        return {"name": NAME, "configuration": self._to_json()}

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Self:
        if (dtype := array_spec.dtype.to_native_dtype()).hasobject:
            raise InputError(f"the twopart codec needs values of a fixed size, not dtype {dtype}")
        return self

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("the size of a compressed chunk depends on its values")

    def _encode_sync(self, chunk: NDBuffer, spec: ArraySpec) -> Buffer:
        array, fitted = _as_declared(chunk.as_numpy_array(), spec), self.fitted
        if fitted and fitted.dtype is not None and _little(fitted.dtype) == array.dtype:
            array = array.astype(fitted.dtype, copy=False)
        return spec.prototype.buffer.from_bytes(self._compress(array))

    def _decode_sync(self, chunk: Buffer, spec: ArraySpec) -> NDBuffer:
        dtype, blob = spec.dtype.to_native_dtype(), chunk.as_numpy_array()
        size = math.prod(spec.shape) * dtype.itemsize
        try:
            if fitted := self.fitted:
                array = fitted.decode(blob, max_size=size)
            else:
                array = twopart.decompress_array(blob, threads=1, max_size=size)
        except (InputError, LimitError) as error:
            raise _mismatch_error(spec, str(error)) from error
        if not isinstance(array, np.ndarray):
            raise _mismatch_error(spec, f"it holds {type(array).__name__}")
        if array.shape != spec.shape or not np.can_cast(array.dtype, dtype, "equiv"):
            raise _mismatch_error(spec, f"it holds {array.dtype} {array.shape}")
        return spec.prototype.nd_buffer.from_numpy_array(array.astype(dtype, copy=False))

    async def encode(
        self, chunks_and_specs: Iterable[tuple[NDBuffer | None, ArraySpec]]
    ) -> Iterable[Buffer | None]:
        return await _off_the_loop(self._encode_sync, chunks_and_specs)

    async def decode(
        self, chunks_and_specs: Iterable[tuple[Buffer | None, ArraySpec]]
    ) -> Iterable[NDBuffer | None]:
        return await _off_the_loop(self._decode_sync, chunks_and_specs)


def _mismatch_error(spec: ArraySpec, reason: str) -> CorruptDataError:
    expected = f"{spec.dtype.to_native_dtype()} {spec.shape}"
    return CorruptDataError(f"a chunk is not the {expected} that its array declares: {reason}")
