"""The start of a file: magic, version, and what kind of thing its bits are."""

import json
import math
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from twopart.coders.fields import Cursor, varint, within
from twopart.errors import CorruptDataError, InputError
from twopart.jit.kernel import U8

MAGIC = b"\x892P"
VERSION = 1
MAX_RANK = 64
MAX_DTYPE_BYTES = 1 << 20
_DTYPE_STR = re.compile(r"[<>|][biufcmMSUV][0-9]+(\[([1-9][0-9]{0,9})?[A-Za-z]{1,2}\])?")
"""Checked first, since a string such as "<M8[s/0]" kills the process in numpy's parser."""
_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


class Form(IntEnum):
    BYTES = 0
    BITS = 1
    LITTLE_BITS = 2
    ARRAY = 3


def _describe(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        return [_describe(dtype.base), list(dtype.shape)]
    if dtype.fields is None or dtype.names is None:
        return dtype.name if dtype.isbuiltin == 2 else dtype.str  # 2: from a package, as bfloat16
    fields: list[tuple[Any, ...]] = [(name, *dtype.fields[name]) for name in dtype.names]
    described = [[name, _describe(own), *rest] for name, own, *rest in fields]
    return {"fields": described, "itemsize": dtype.itemsize}


def _rebuild(description: Any) -> np.dtype[Any]:
    if isinstance(description, str):
        known = _DTYPE_STR.fullmatch(description) or description in np.sctypeDict
        if not known or _describe(np.dtype(description)) != description:
            raise ValueError(description)
        return np.dtype(description)
    if isinstance(description, list):
        return np.dtype((_rebuild(description[0]), tuple(description[1])))
    fields = description["fields"]
    columns: Any = {
        "names": [field[0] for field in fields],
        "formats": [_rebuild(field[1]) for field in fields],
        "offsets": [field[2] for field in fields],
        "titles": [field[3] if len(field) > 3 else None for field in fields],
        "itemsize": description["itemsize"],
    }
    dtype: np.dtype[Any] = np.dtype(columns)
    return dtype


@dataclass(frozen=True)
class Content:
    """Frames hold bits, packed most significant first; this says what they stand for."""

    form: Form = Form.BYTES
    dtype: np.dtype[Any] = np.dtype(np.uint8)  # noqa: RUF009
    shape: tuple[int, ...] = ()

    @classmethod
    def of_array(cls, dtype: np.dtype[Any], shape: tuple[int, ...]) -> "Content":
        if dtype.hasobject:
            raise InputError(f"dtype {dtype} holds Python objects, not values of a fixed size")
        content = cls(Form.ARRAY, dtype, shape)
        try:
            kept = cls.read(Cursor(content.header[len(MAGIC) :])).dtype == dtype
        except (TypeError, CorruptDataError):
            kept = False
        if not kept:
            raise InputError(f"dtype {dtype} cannot be recorded; pass a view with a plain dtype")
        return content

    @classmethod
    def read(cls, cursor: Cursor) -> "Content":
        """From just after the magic."""
        version, form = divmod(cursor.byte(), 16)
        if version != VERSION or form > Form.ARRAY:
            raise CorruptDataError(f"damaged, or from a newer twopart: format {version}.{form}")
        if form != Form.ARRAY:
            return cls(Form(form))
        text = bytes(cursor.take(cursor.varint("the size of the dtype", MAX_DTYPE_BYTES)))
        rank = cursor.varint("the rank of the array", MAX_RANK)
        shape = tuple(cursor.varint("an axis of the array", 2**63 - 1) for _ in range(rank))
        try:
            dtype = _rebuild(json.loads(text))
        except (TypeError, ValueError, LookupError, OverflowError, RecursionError, SyntaxError):
            raise CorruptDataError(
                f"damaged, or its dtype is unknown here: {text[:80]!r}"
            ) from None
        if dtype.hasobject or dtype.subdtype:
            raise CorruptDataError("damaged: no array can have this dtype")
        extent = math.prod(filter(None, shape)) * max(dtype.itemsize, 1)
        within("the extent of the array", extent, 2**63 - 1)
        content = cls(Form.ARRAY, dtype, shape)
        # Checksums cover the bytes that were written, however this numpy would spell the dtype.
        vars(content)["_dtype_text"] = text
        return content

    @cached_property
    def _dtype_text(self) -> bytes:
        return json.dumps(_describe(self.dtype), separators=(",", ":")).encode()

    @cached_property
    def header(self) -> bytes:
        start = MAGIC + bytes([VERSION << 4 | self.form])
        if self.form != Form.ARRAY:
            return start
        sizes = b"".join(map(varint, (len(self.shape), *self.shape)))
        return start + varint(len(self._dtype_text)) + self._dtype_text + sizes

    @cached_property
    def is_bool(self) -> bool:
        return self.dtype.kind == "b"

    @cached_property
    def n_bits(self) -> int | None:
        """The length that an array's frames must add up to."""
        if self.form != Form.ARRAY:
            return None
        return math.prod(self.shape) * (1 if self.is_bool else 8 * self.dtype.itemsize)

    @property
    def is_verbatim(self) -> bool:
        """Whether a frame's bytes are the output's bytes."""
        return not self.is_bool and self.form != Form.LITTLE_BITS

    def output_size(self, n_bits: int) -> int:
        return n_bits if self.is_bool else (n_bits + 7) // 8

    def output(self, packed: U8, n_bits: int) -> U8:
        """A frame's bits as `decompress` gives them."""
        if self.is_verbatim:
            return packed
        return np.unpackbits(packed, count=n_bits) if self.is_bool else _REVERSED[packed]
