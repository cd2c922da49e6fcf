"""The start of a file: magic, version, and what kind of thing its bits are."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from twopart.container.base import DIGEST_BYTES, Fingerprint
from twopart.entropy.fields import Cursor, from_the_future, varint, within
from twopart.errors import CorruptDataError, InputError
from twopart.immutable import cached, value_type
from twopart.jit.kernel import U8

MAGIC = b"\x892P"
VERSION = 3
MAX_RANK = 64
_WITH_A_BASE = 8
_MOST = 2**63 - 1
MAX_DTYPE_BYTES = 1 << 20
_DTYPE_STR = re.compile(r"[<>|][biufcmMSUV][0-9]+(\[([1-9][0-9]{0,9})?[A-Za-z]{1,2}\])?")
"""Checked first, since a string such as "<M8[s/0]" kills the process in numpy's parser."""
_DTYPE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{1,63}")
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


class _Unregistered(Exception):
    """The name of a dtype that no imported package has given to numpy."""


def _rebuild(description: Any) -> np.dtype[Any]:
    if isinstance(description, str):
        known = _DTYPE_STR.fullmatch(description) or description in np.sctypeDict
        if not known and _DTYPE_NAME.fullmatch(description):
            raise _Unregistered(description)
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


def _parse(text: bytes) -> np.dtype[Any]:
    """A dtype with fields can be changed by whoever gets it, so only the others are shared."""
    return (_parsed if text.startswith(b'"') and len(text) < 64 else _parsed.__wrapped__)(text)


@lru_cache(maxsize=64)
def _parsed(text: bytes) -> np.dtype[Any]:
    try:
        dtype = _rebuild(json.loads(text))
    except (TypeError, ValueError, LookupError, OverflowError, RecursionError, SyntaxError):
        raise CorruptDataError(f"damaged: {text[:80]!r} is not a dtype") from None
    if dtype.hasobject or dtype.subdtype:
        raise CorruptDataError("damaged: no array can have this dtype")
    return dtype


def _check_extent(shape: tuple[int, ...], itemsize: int) -> None:
    within("the extent of the array", math.prod(filter(None, shape)) * max(itemsize, 1), _MOST)


@value_type
class Content:
    """Frames hold bits, packed most significant first; this says what they stand for."""

    form: Form = Form.BYTES
    dtype_text: bytes = b'"|u1"'
    """JSON, as written: checksums cover it, however this numpy would spell the dtype."""
    shape: tuple[int, ...] = ()
    version: int = VERSION
    base: Fingerprint | None = None

    @classmethod
    def of_array(cls, dtype: np.dtype[Any], shape: tuple[int, ...]) -> "Content":
        if dtype.kind in "biufcmM" and dtype.isbuiltin != 2 and not dtype.names:
            return _of_plain_array(dtype.str, shape)
        return cls._of_array(dtype, shape)

    @classmethod
    def _of_array(cls, dtype: np.dtype[Any], shape: tuple[int, ...]) -> "Content":
        if dtype.hasobject:
            raise InputError(f"dtype {dtype} holds Python objects, not values of a fixed size")
        try:
            text = json.dumps(_describe(dtype), separators=(",", ":")).encode()
            content = cls.read(Cursor(cls(Form.ARRAY, text, shape).header[len(MAGIC) :]))
            if content._known_dtype is not None and content._known_dtype == dtype:
                return content
        except (TypeError, CorruptDataError):
            pass
        raise InputError(f"dtype {dtype} cannot be recorded; pass a view with a plain dtype")

    @classmethod
    def read(cls, cursor: Cursor) -> "Content":
        """From just after the magic."""
        version, form = divmod(cursor.byte(), 16)
        if not version:
            raise CorruptDataError("damaged: there is no format version 0")
        if version > 1 and form - _WITH_A_BASE in tuple(Form):
            content = cls._read_form(cursor, version, form - _WITH_A_BASE)
            size = cursor.varint("the size of the base", _MOST)
            return replace(content, base=Fingerprint(size, bytes(cursor.take(DIGEST_BYTES))))
        return cls._read_form(cursor, version, form)

    @classmethod
    def _read_form(cls, cursor: Cursor, version: int, form: int) -> "Content":
        if version > VERSION or form > Form.ARRAY:
            raise from_the_future(f"format version {version}, form {form}")
        if form != Form.ARRAY:
            return cls(Form(form), version=version)
        text = bytes(cursor.take(cursor.varint("the size of the dtype", MAX_DTYPE_BYTES)))
        rank = cursor.varint("the rank of the array", MAX_RANK)
        shape = tuple(cursor.varint("an axis of the array", _MOST) for _ in range(rank))
        content = cls(Form.ARRAY, text, shape, version)
        _check_extent(shape, getattr(content._known_dtype, "itemsize", 1))
        return content

    @cached
    def _known_dtype(self) -> np.dtype[Any] | None:
        """None if it needs a package that has not been imported. Its bytes decode all the same."""
        try:
            return _parse(self.dtype_text)
        except _Unregistered:
            return None

    @cached
    def dtype(self) -> np.dtype[Any]:
        if self._known_dtype is not None:
            return self._known_dtype
        # The one package that is ever imported for this: a name from a file must not choose one.
        with suppress(ImportError):
            import ml_dtypes  # noqa: F401
        try:
            return _parse(self.dtype_text)
        except _Unregistered as name:
            raise InputError(
                f"numpy does not know the dtype {name}: install ml_dtypes, or import the package "
                "that defines it. twopart.decompress gives the bytes without it"
            ) from None

    def array(self, output: U8, shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
        """The array whose bytes these are. Its item size may be known only now."""
        _check_extent(shape, self.dtype.itemsize)
        if len(output) != math.prod(shape) * self.dtype.itemsize:
            raise CorruptDataError("damaged: the bytes do not add up to the array's size")
        return np.ndarray(shape, self.dtype, output)

    @cached
    def header(self) -> bytes:
        header = MAGIC + bytes([(self.version << 4) | self.form | _WITH_A_BASE * bool(self.base)])
        if self.form == Form.ARRAY:
            header += varint(len(self.dtype_text)) + self.dtype_text
            header += b"".join(map(varint, (len(self.shape), *self.shape)))
        return header + varint(self.base.size) + self.base.digest if self.base else header

    @cached
    def is_bool(self) -> bool:
        return self._known_dtype is not None and self._known_dtype.kind == "b"

    @cached
    def n_bits(self) -> int | None:
        """The length that an array's frames must add up to, if its dtype is known."""
        if self.form != Form.ARRAY or self._known_dtype is None:
            return None
        return math.prod(self.shape) * (1 if self.is_bool else 8 * self.dtype.itemsize)

    @property
    def is_verbatim(self) -> bool:
        """Whether a frame's bytes are the output's bytes."""
        return not self.is_bool and self.form != Form.LITTLE_BITS

    @property
    def may_be_ragged(self) -> bool:
        """Whether its bits need not fill whole bytes."""
        return self.is_bool or self.form in (Form.BITS, Form.LITTLE_BITS)

    def output_size(self, n_bits: int) -> int:
        return n_bits if self.is_bool else (n_bits + 7) // 8

    def output(self, packed: U8, n_bits: int) -> U8:
        """A frame's bits as `decompress` gives them."""
        if self.is_verbatim:
            return packed
        return np.unpackbits(packed, count=n_bits) if self.is_bool else _REVERSED[packed]


@lru_cache(maxsize=16)
def _of_plain_array(dtype: str, shape: tuple[int, ...]) -> Content:
    """The chunks of an array share it."""
    return Content._of_array(np.dtype(dtype), shape)
