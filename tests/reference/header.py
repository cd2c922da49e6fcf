"""The header: what the bits of a file, or of a model's records, are."""

import json
import re
from math import prod

import numpy as np

from .basics import Refused, digits, pack, require, saw

BYTES, BIG_BITARRAY, LITTLE_BITARRAY, ARRAY = range(4)
DTYPE_STRING = r"[<>|][biufcmMSUV]\d+(\[\w+\])?"
DTYPE_NAME = r"[A-Za-z_][A-Za-z0-9_]{1,63}"


class Header:
    """All that follows the magic."""

    def __init__(self, fields):
        self.version, self.form = divmod(fields.integer(1), 16)
        has_base = self.version >= 2 and self.form >= 8
        self.form -= 8 * has_base
        require(
            self.version in (1, 2, 3) and self.form <= 3,
            "the version is 1 to 3, and the form is 0 to 3",
        )
        saw(f"form {self.form}")
        self.dtype = self.shape = None
        if self.form == ARRAY:
            self.read_array(fields)
        self.base = (fields.varint(), fields.take(16)) if has_base else None
        self.may_be_ragged = self.form in (BIG_BITARRAY, LITTLE_BITARRAY) or self.dtype == "|b1"

    def read_array(self, fields):
        size = fields.varint()
        require(size <= 2**20, "a dtype has at most 1 MiB of JSON")
        try:
            self.dtype = json.loads(fields.take(size))
            self.item_bits = 1 if self.dtype == "|b1" else 8 * item_size(self.dtype)
        except (ValueError, TypeError) as error:
            raise Refused("the dtype is one of the three kinds") from error
        rank = fields.varint()
        require(rank <= 64, "the rank is at most 64")
        self.shape = [fields.varint() for _ in range(rank)]
        require(prod(self.shape) * -(-self.item_bits // 8) < 2**63, "an array is under 2^63 bytes")

    def output(self, packed, n):
        """The output bytes for n packed bits."""
        if self.form == LITTLE_BITARRAY:
            return pack([bit for byte in packed for bit in reversed(digits(byte, 8))])
        if self.dtype == "|b1":
            saw("dtype: bool")
            return bytes([bit for byte in packed for bit in digits(byte, 8)][:n])
        return packed


def item_size(dtype):
    match dtype:
        case str():
            saw("dtype: string")
            if re.fullmatch(DTYPE_NAME, dtype):
                require(dtype in np.sctypeDict, "a package has registered the dtype's name")
            else:
                require(re.fullmatch(DTYPE_STRING, dtype), "a dtype is a kind and a size")
            found = np.dtype(dtype)
            spelling = found.name if found.isbuiltin == 2 else found.str  # 2: from a package
            require(dtype == spelling, "a dtype is spelled as numpy does")
            return found.itemsize
        case {"fields": fields, "itemsize": size}:
            saw("dtype: fields")
            for _, inner, offset, *_ in fields:
                require(offset + item_size(inner) <= size, "a field lies within its item")
            return size
        case [inner, shape]:
            saw("dtype: field that is an array")
            return item_size(inner) * prod(shape)
    raise TypeError(dtype)
