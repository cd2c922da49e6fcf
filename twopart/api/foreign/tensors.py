"""Tensors, which offer DLPack. It can describe only a dtype, a shape and strides."""

import ctypes
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from twopart.api.array_layout import named_dtype
from twopart.api.foreign.losses import REFUSALS, Loss
from twopart.api.selection import Array

_HOST_DEVICES = (1, 3, 11)
"""DLPack's device types for ordinary memory, and for that pinned by CUDA or ROCm."""
_UNSIGNED = 1
_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_NARROW_FLOATS = {4: "bfloat16"} | {code: f"float8_{name}" for code, name in enumerate(_FLOAT8, 7)}
"""By DLPack's type code."""
_NO_STORAGE = (
    "does not hold its own values, as when it is sharded, masked or freed; pass a plain "
    "tensor that does, such as the result of full_tensor()"
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensor(ctypes.Structure):
    """Its fields as far as the type code."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


def _from_dlpack(data: Any) -> Array:
    """numpy refuses bfloat16 and float8, so it is shown those as unsigned integers."""
    with suppress(*REFUSALS):
        return np.from_dlpack(data)
    capsule = data.__dlpack__()
    tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    code = tensor.code
    exporter: Any = SimpleNamespace(__dlpack__=lambda **_: capsule)
    if code not in _NARROW_FLOATS:
        return np.from_dlpack(exporter)
    dtype = named_dtype(_NARROW_FLOATS[code])
    tensor.code = _UNSIGNED
    unsigned = np.from_dlpack(exporter)
    tensor.code = code  # The exporter may use it again.
    return unsigned.view(dtype)


def _require_host(data: Any) -> None:
    # An array that is spread over several devices cannot name one, but can still be gathered.
    with suppress(AttributeError, *REFUSALS):
        if data.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise Loss("is on a GPU or another device; copy it to the CPU first")


def from_exporter(data: Any) -> Array:
    """If `__array__` refuses, that is final: DLPack might export memory that was never filled."""
    _require_host(data)
    if hasattr(data, "__array__"):
        return cast(Array, np.asanyarray(data))
    array = _from_dlpack(data)
    # Given a null pointer, numpy allocates memory of its own and leaves it uninitialised.
    owner = array.base if isinstance(array.base, np.ndarray) else array
    if array.size and owner.flags.owndata:
        raise Loss(_NO_STORAGE)
    return array


def _require_storage(tensor: Any) -> None:
    """torch converts a tensor whose storage was freed or shrunk, without a check."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((length - 1) * stride for length, stride in steps)
    if tensor.numel() and (last + 1) * tensor.element_size() > tensor.untyped_storage().nbytes():
        raise Loss(_NO_STORAGE)


def from_torch(tensor: Any) -> Array:
    """Every dtype goes through torch's own conversion, so that its refusals hold for all."""
    torch = sys.modules["torch"]
    _require_host(tensor)
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Loss(_NO_STORAGE)
    if tensor.layout != torch.strided or tensor.is_nested:
        raise Loss("is sparse or nested; pass a dense tensor, such as the result of to_dense()")
    _require_storage(tensor)
    name = str(tensor.dtype).removeprefix("torch.")
    # `force` drops the gradient, and works out a lazy negation, conjugate or tensor of zeros.
    if name not in _NARROW_FLOATS.values():
        return cast(Array, tensor.numpy(force=True))
    integers = torch.int16 if tensor.element_size() == 2 else torch.int8
    bits = tensor.detach().resolve_neg().view(integers).numpy(force=True)
    return cast(Array, bits.view(named_dtype(name)))
