"""The textbook codes' symbols: the elements of an array or a .npy file, or else bytes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.container import symbols
from twopart.container.header import Content, Form
from twopart.container.segment import Kind, Packed, max_payload
from twopart.container.symbols import Elements
from twopart.encoder.layout import bytes_to_next
from twopart.entropy.fields import within
from twopart.errors import LimitError
from twopart.formats import npy
from twopart.jit.kernel import I64, U8, U16, ConstU8
from twopart.models.categorical import MAX_SYMBOLS, Categorical

_GLANCE = 64
"""Elements checked first. They rule out most arrays that are not tosses."""


class SymbolLayout(NamedTuple):
    """Of a whole file."""

    size: int = 1
    """In bytes; 0 for bits."""
    first: int = 0
    dtype: np.dtype[Any] | None = None

    @classmethod
    def of(cls, content: Content, opening: ConstU8) -> "SymbolLayout":
        """`opening` is the file's first frame."""
        if content.may_be_ragged:
            return cls(0)
        if content.form == Form.ARRAY:
            return cls(content.dtype.itemsize or 1, 0, content.dtype)
        header = npy.read_header(opening[: npy.header_size(bytes(opening[: npy.PREFIX]))].tobytes())
        if header and header.dtype.itemsize and not header.dtype.hasobject:
            return cls(header.dtype.itemsize, header.size, header.dtype)
        return cls()

    def head(self, start: int) -> int:
        """The bytes from `start` in the file up to the next element."""
        return bytes_to_next(start, self.first, max(self.size, 1))

    def whole(self, start: int, most: int) -> int:
        """How many of the `most` bytes from `start` end on an element; all, if none does."""
        head = self.head(start)
        return most - (most - head) % self.size if self.size and most >= head + self.size else most

    def elements(self, data: ConstU8, n_bits: int, start: int) -> Elements:
        return Elements(data, n_bits, self.size, min(self.head(start), len(data)))


class Tosses(NamedTuple):
    elements: Elements
    one: U8
    """The bytes of an element that is 1."""
    bits: U8

    @classmethod
    def of(cls, layout: SymbolLayout, data: ConstU8, start: int) -> "Tosses | None":
        """If the bytes at `start` in the file are numbers or bools, and all are 0 or 1."""
        dtype, elements = layout.dtype, layout.elements(data, 8 * len(data), start)
        if not (dtype and dtype.kind in "biuf" and dtype.itemsize <= 8 and elements.length):
            return None
        values = elements.rows.view(f"u{layout.size}").ravel()
        # True may be any byte but 0: Pillow, for one, stores it as 255.
        one = np.array([values.max() or 1], "u1") if dtype.kind == "b" else np.ones(1, dtype)
        for some in (values[:_GLANCE], values):
            ones = some == one.view(values.dtype)
            if np.count_nonzero(ones) != np.count_nonzero(some):
                return None
        return cls(elements, one.view(np.uint8), np.packbits(ones))


def _keys(rows: U8) -> NDArray[Any]:
    """Values that sort as the rows of bytes do."""
    size = rows.shape[1]
    if size in (1, 2, 4, 8):
        return rows.view(f">u{size}").ravel().astype(f"u{size}", copy=False)
    return rows.view(f"S{size}").ravel()


def alphabet_of(pieces: Iterable[U8], most: int) -> NDArray[Any] | None:
    """The keys of the distinct rows, in order; None as soon as there are too many."""
    found: NDArray[Any] | None = None
    for keys in map(_keys, pieces):
        if keys.itemsize == 1:
            keys = np.flatnonzero(np.bincount(keys)).astype(np.uint8)
        keys = np.sort(keys if found is None else np.concatenate((found, keys)))
        found = keys[np.append(True, keys[1:] != keys[:-1])]
        if len(found) > most:
            return None
    return np.empty(0, np.uint8) if found is None else found


def _numbered(elements: Elements, alphabet: NDArray[Any]) -> Iterable[U16]:
    if alphabet.itemsize > 2:
        return (alphabet.searchsorted(_keys(own)).astype(np.uint16) for own in elements.pieces())
    table = np.zeros(1 << 16, np.uint16)
    table[alphabet] = np.arange(len(alphabet))
    return (table.take(_keys(own)) for own in elements.pieces())


def categorical(elements: Elements, bins: int | None, quantizer: str | None) -> Packed:
    """By default on Jeffreys' bins; but two symbols get those of the Bernoulli code."""
    size = max(within("the size of a symbol", elements.size, symbols.MAX_SIZE), 1)
    most = min(MAX_SYMBOLS, symbols.MAX_ALPHABET_BYTES // size)
    if (alphabet := alphabet_of(elements.pieces(), most)) is None:
        raise LimitError(f"the categorical model takes at most {most:,} distinct symbols")
    counts: I64 = np.zeros(len(alphabet), np.int64)
    for piece in _numbered(elements, alphabet):
        counts += np.bincount(piece, minlength=len(counts))
    quantizer = quantizer or ("uniform" if len(alphabet) == 2 else "jeffreys")
    model = Categorical.fitted(counts, bins, quantizer)
    rows = alphabet.astype(alphabet.dtype.newbyteorder(">")).view(np.uint8).reshape(-1, size)
    body = model.indices(), model.encode(_numbered(elements, alphabet))
    payload = symbols.symbols_payload(elements, rows, bins, quantizer, list(body))
    packed = Packed(Kind.SYMBOLS, elements.n_bits, payload)
    if packed.payload_size > max_payload(len(elements.data)):
        raise LimitError(
            "the categorical code would be over twice the data's size; give fewer bins"
        )
    return packed
