"""Decompression of data held in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from bitarray import bitarray

from twopart.api.array_layout import ArrayLayout, find_layout
from twopart.api.bases import as_base
from twopart.api.file_identity import are_shared, mapped_files
from twopart.api.file_reader import frame_output
from twopart.api.inputs import array_bytes, packed
from twopart.api.output import Output
from twopart.api.selection import Array
from twopart.api.stream_decoding import frames_within
from twopart.buffers import as_bytes, refuse_masked
from twopart.container.frame import Frame
from twopart.container.header import Form
from twopart.container.reader import frames
from twopart.container.workers import in_order
from twopart.entropy.fields import Cursor, enough_memory
from twopart.errors import InputError
from twopart.jit.kernel import U8, ConstU8
from twopart.models.bernoulli import model as bernoulli
from twopart.options import (
    DEFAULT_MAX_SIZE,
    MAX_RAW_BITS,
    Options,
    whole_number,
)


def _listed(blob: Any, threads: int | None, max_size: int | None, base: Any) -> deque[Frame]:
    """Every frame, once their declared sizes are known to be within the limit."""
    Options(threads=threads)  # Only to check it.
    return deque(frames_within(frames(Cursor(as_bytes(blob)), as_base(base)), max_size))


def _consumed(listed: deque[Frame]) -> Iterator[Frame]:
    """Lets go of each frame, since a decoded one holds its model's tables."""
    while listed:
        yield listed.popleft()


def _decode_all(listed: deque[Frame], out: U8, threads: int | None) -> None:
    def jobs() -> Iterator[tuple[Callable[[], None], int, bool]]:
        end = 0
        for frame in _consumed(listed):
            start, end = end, end + frame.output_size
            yield partial(frame.decode_into, out[start:end]), frame.size, not listed

    for _ in in_order(jobs(), threads):
        pass


def decompress(
    blob: Any,
    *,
    threads: int | None = None,
    max_size: int | None = DEFAULT_MAX_SIZE,
    base: Any = None,
) -> bytes:
    """The bytes that were compressed; of an array, its bytes in C order.

    Raises CorruptDataError for damaged data, and LimitError rather than exceed `max_size` bytes.
    `base` is the one that `compress` was given; if it is missing or wrong, that is an InputError.
    """
    listed = _listed(blob, threads, max_size, base)
    size = sum(frame.output_size for frame in listed)
    output = Output(size)
    _decode_all(listed, output.array, threads)
    return output.finish(size)


def joined_bits(pieces: Iterable[tuple[ConstU8, int]], form: Form) -> bitarray:
    bits = bitarray(endian="big")
    for data, n_bits in pieces:
        end = len(bits) + n_bits
        bits.frombytes(data.data)  # type: ignore[arg-type]
        del bits[end:]
    bits = bitarray(bits, "little") if form == Form.LITTLE_BITS else bits
    # The buffer shows the pad bits too, and only filling the last byte clears them.
    length = len(bits)
    bits.fill()
    del bits[length:]
    return bits


def decompress_bits(
    blob: Any,
    *,
    threads: int | None = None,
    max_size: int | None = DEFAULT_MAX_SIZE,
    base: Any = None,
) -> bitarray:
    """The bitarray that was compressed, with its length and bit order; of other data, its bits."""
    listed = _listed(blob, threads, max_size, base)
    form, lengths = listed[0].content.form, [frame.n_bits for frame in listed]
    jobs = ((frame.decode, frame.size, not listed) for frame in _consumed(listed))
    decoded = in_order(jobs, threads)
    with enough_memory("the bitarray"):
        return joined_bits(zip(decoded, lengths, strict=True), form)


def _checked_out(out: Any, layout: ArrayLayout) -> Array:
    refuse_masked(out)
    if not isinstance(out, np.ndarray):
        raise InputError(f"out must be a numpy array, not {type(out).__name__}")
    for name in ("shape", "dtype"):
        if (given := getattr(out, name)) != (needed := getattr(layout, name)):
            raise InputError(f"out has {name} {given}, but the array has {name} {needed}")
    if not out.flags.writeable:
        raise InputError("out is read-only")
    return np.asarray(out)


def _fill(
    array: Array, layout: ArrayLayout, head: bytearray, listed: deque[Frame], threads: int | None
) -> None:
    """`head` is the output so far, and `listed` has the frames after it."""
    stored = layout.as_stored(array)
    if not array.nbytes:
        _decode_all(listed, np.empty(0, np.uint8), threads)
    elif stored.flags.c_contiguous:
        octets, done = array_bytes(stored), len(head) - layout.offset
        octets[:done] = as_bytes(head)[layout.offset :]
        _decode_all(listed, octets[done:], threads)
    else:
        selection = layout.selection(array, [range(length) for length in layout.shape])
        selection.take(0, as_bytes(head))
        jobs = (
            (partial(frame_output, frame, frame.place.offset), frame.size, not listed)
            for frame in _consumed(listed)
        )
        for start, data in in_order(jobs, threads):
            selection.take(start, data)


def decompress_array(
    blob: Any,
    out: Array | None = None,
    *,
    threads: int | None = None,
    max_size: int | None = DEFAULT_MAX_SIZE,
    base: Any = None,
) -> Array:
    """The array that was compressed, in C order; or that of a .npy file, in the file's order.

    With `out`, a writable array of its dtype and shape, it is decoded into that, which is returned.
    The size of `out` then takes the place of the default `max_size`.
    """
    if isinstance(out, np.ndarray):
        max_size = None if max_size == DEFAULT_MAX_SIZE else max_size
        blob = as_bytes(blob)
        if np.may_share_memory(blob, out) or are_shared(mapped_files(blob), mapped_files(out)):
            blob = blob.copy()
    listed, head = _listed(blob, threads, max_size, as_base(base, out)), bytearray()

    def opening(count: int) -> bytes:
        while listed and len(head) < count:
            head.extend(frame_output(listed.popleft(), 0)[1].data)
        return bytes(head[:count])

    size, n_files = sum(own.output_size for own in listed), sum(own.last for own in listed)
    layout = find_layout(listed[0].content, size, n_files > 1, opening)
    array = layout.empty(layout.shape) if out is None else _checked_out(out, layout)
    _fill(array, layout, head, listed, threads)
    return array if out is None else out


def decompress_raw(
    codeword: Any, n_bits: int, *, bins: int | None = None, quantizer: str | None = None
) -> bitarray:
    """Decode a bare codeword, given what the encoder was given. Any bits may follow it."""
    options = Options(bins=bins, quantizer=quantizer)
    n_bits = whole_number("n_bits", n_bits, 0, MAX_RAW_BITS)
    chosen = bernoulli.quantizer_for(n_bits, options.bins, options.quantizer)
    decoded = bernoulli.read_codeword([packed(codeword).data], n_bits, chosen)
    bits = joined_bits(((piece, 8 * len(piece)) for piece in decoded), Form.BITS)
    del bits[n_bits:]
    return bits
