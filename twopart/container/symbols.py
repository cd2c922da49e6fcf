"""Segments that hold the textbook codes of whole elements: tosses, and symbols of any alphabet.

Their ledgers are those of the theory. So how the elements lie in the bytes counts as framing, as do
any bytes that belong to no element, such as a .npy file's header.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.container.part_one import limit_side_information
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, varint, within
from twopart.entropy.gaps import count_ones
from twopart.entropy.range_coder import Reader
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, ConstU8
from twopart.models.adaptive import coder as adaptive
from twopart.models.base import Account, Body
from twopart.models.bernoulli.model import N_VARIANTS, Bernoulli
from twopart.models.categorical import MAX_SYMBOLS, Categorical
from twopart.stream import BIT, Stream
from twopart.theory.ledger import Ledger
from twopart.theory.quantizers import MAX_BINS, QUANTIZERS
from twopart.wording import counted

MAX_SIZE = 1 << 16
MAX_HEAD = 1 << 18
MAX_ALPHABET_BYTES = 1 << 22
_PIECE = 1 << 16
"""Elements that are handled at a time, so that memory does not follow their number."""


def _bits_at(data: ConstU8, place: slice) -> U8:
    return np.unpackbits(data[place.start // 8 :], count=place.stop - place.start)


class Elements(NamedTuple):
    """A segment's bytes, as elements of `size` bytes after a `head`. A size of 0 is a bit."""

    data: U8
    n_bits: int
    size: int
    head: int = 0

    @property
    def length(self) -> int:
        return (len(self.data) - self.head) // self.size if self.size else self.n_bits

    @property
    def _stop(self) -> int:
        return self.head + self.length * self.size if self.size else len(self.data)

    @property
    def rows(self) -> U8:
        """A view with a row of bytes for each element. Not for bits."""
        return self.data[self.head : self._stop].reshape(-1, self.size)

    @property
    def places(self) -> list[slice]:
        """The elements of each piece. Pieces of bits fill whole bytes, except for the last."""
        step = max(_PIECE // max(self.size // 8, 1) // 8, 1) * 8
        return [slice(own, min(own + step, self.length)) for own in range(0, self.length, step)]

    def pieces(self) -> Iterator[U8]:
        """Rows of bytes. A bit is a row of one."""
        for own in self.places:
            if self.size:
                yield self.rows[own]
            else:
                yield _bits_at(self.data, own)[:, None]

    def fill(self, place: slice, table: U8, symbols: NDArray[Any]) -> None:
        """Give the elements of one of `places` the rows of `table` that `symbols` number."""
        if self.size:
            table.take(symbols, axis=0, out=self.rows[place], mode="clip")
        else:
            self.data[place.start // 8 : (place.stop + 7) // 8] = np.packbits(table[symbols])

    def fields(self) -> Body:
        """The size, the head, and the code of the loose bytes if there are any."""
        fields: Body = [varint(self.size), varint(self.head)]
        if len(loose := np.concatenate((self.data[: self.head], self.data[self._stop :]))):
            code = adaptive.encode(loose, 8)
            fields += [varint(len(code)), code]
        return fields

    @classmethod
    def read(cls, payload: ConstU8, out: U8, n_bits: int) -> tuple["Elements", ConstU8]:
        """Mirror of `fields`, which puts the loose bytes in `out`. Also the rest of the payload."""
        cursor = Cursor(payload)
        size, head = (
            cursor.varint("the size of an element", MAX_SIZE),
            cursor.varint("the head", MAX_HEAD),
        )
        if head > len(out) or (n_bits % 8 if size else head):
            raise CorruptDataError("damaged: the elements do not fit their segment")
        own = cls(out, n_bits, size, head)
        if len(loose := np.empty(head + len(out) - own._stop, np.uint8)):
            adaptive.decode(cursor.array(cursor.varint("the size of a body", 1 << 32)), 8, loose)
            out[:head], out[own._stop :] = loose[:head], loose[head:]
        return own, cursor.rest()


def _places_in(shape: tuple[int, ...]) -> NDArray[Any]:
    """The context of each byte of an alphabet: its place in its element."""
    return np.tile(np.arange(shape[1]) % 8, shape[0])


def _write_alphabet(writer: ColumnWriter, alphabet: U8) -> None:
    """Each byte as its change from that of the symbol before, which is mostly 0 or 1."""
    changes = np.diff(alphabet, axis=0, prepend=np.uint8(0))
    writer.column(changes.ravel(), _places_in(alphabet.shape))


def _read_alphabet(reader: ColumnReader, shape: tuple[int, int]) -> U8:
    count = within("the size of the alphabet", shape[0] * shape[1], MAX_ALPHABET_BYTES)
    changes = reader.column("a byte", count, 255, _places_in(shape))
    return changes.reshape(shape).cumsum(axis=0, dtype=np.uint8)


def tosses_payload(elements: Elements, one: U8, model: Bernoulli, body: Body) -> Body:
    """Each element is zeros or else the bytes `one`, and `body` says which."""
    writer = ColumnWriter()
    writer.column([model.variant])
    _write_alphabet(writer, one[None])
    return [*elements.fields(), writer.finish()[0], *body]


def decode_tosses(payload: ConstU8, out: U8, n_bits: int) -> Account:
    elements, payload = Elements.read(payload, out, n_bits)
    reader = ColumnReader(payload)
    limit_side_information(reader, len(out))
    if not elements.size:
        raise CorruptDataError("damaged: tosses are given no size")
    model = Bernoulli(*reader.numbers(the_variant=N_VARIANTS - 1))
    one = _read_alphabet(reader, (1, elements.size))
    tosses, table = Stream.empty(1, BIT, elements.length), np.concatenate((0 * one, one))
    account = model.decode([payload[(reader.finish() + 7) // 8 :]], tosses)
    for place in elements.places:
        elements.fill(place, table, _bits_at(tosses.data[0], place))

    def ledger() -> Ledger:
        own = account()
        found = f"each element taken as one toss; {own.found[0]}"
        return replace(own, found=(found,), as_bytes=(n_bits, count_ones(out)))

    return ledger


def symbols_payload(
    elements: Elements, alphabet: U8, bins: int | None, quantizer: str, body: Body
) -> Body:
    """`alphabet` has a row of bytes for each symbol. `body` is the bins' indices and part two."""
    writer = ColumnWriter()
    writer.column((QUANTIZERS.index(quantizer), bins or 0))
    writer.column([len(alphabet)])
    _write_alphabet(writer, alphabet)
    return [*elements.fields(), writer.finish()[0], *body]


def decode_symbols(payload: ConstU8, out: U8, n_bits: int) -> Account:
    elements, payload = Elements.read(payload, out, n_bits)
    reader = ColumnReader(payload)
    limit_side_information(reader, len(out))
    kind, bins = reader.numbers(the_quantizer=len(QUANTIZERS) - 1, the_number_of_bins=MAX_BINS)
    since, (size,) = reader.bits, reader.numbers(the_number_of_symbols=MAX_SYMBOLS)
    alphabet = _read_alphabet(reader, (size, max(elements.size, 1)))
    if not min(elements.length, 1) <= size <= elements.length or (
        not elements.size and alphabet.max(initial=0) > 1
    ):
        raise CorruptDataError("damaged: the alphabet does not suit the elements")
    end = reader.finish()
    cursor = Cursor(payload[(end + 7) // 8 :])
    model = Categorical.read(cursor, size, elements.length, bins or None, QUANTIZERS[kind])
    body, counts, places = Reader(cursor.rest()), np.zeros(size, np.int64), elements.places
    pieces = model.decode(body, (own.stop - own.start for own in places), counts)
    for place, symbols in zip(places, pieces, strict=True):
        elements.fill(place, alphabet, symbols)
    body_bits = body.finish_last()

    def ledger() -> Ledger:
        lone = model.splits[0].bin if size == 2 else None
        kinds = f"an alphabet of {size:,} and {counted(len(model.splits), 'parameter')}"
        return Ledger(
            *("categorical", n_bits, count_ones(out), end - since + model.header_bits),
            *(body_bits, 0, model.ideal_body_bits(counts)),
            one_stream=True,
            quantizer=QUANTIZERS[kind],
            bins=lone.quantizer.bins if lone else bins or None,
            bin_index=lone.k if lone else None,
            level=float(lone.level) if lone else None,
            ideal_header_bits=model.ideal_header_bits,
            counts=dict(zip(map(bytes, alphabet), counts.tolist(), strict=True)),
            transforms={"alphabet": end - since},
            found=(f"independent symbols, with {kinds}",),
        )

    return ledger
