"""The container: a header, frames and an index."""

from dataclasses import dataclass
from math import prod

from .basics import Fields, pack, require, saw, xxh3
from .bernoulli import read_bernoulli
from .context import read_context
from .header import ARRAY, Header

STORED, BERNOULLI, CONTEXT, CONTEXT_AGAIN = range(4)
LARGEST_FRAME = 64 * 2**20


def read_files(data):
    """The output of one or more files joined end to end."""
    fields = Fields(data)
    output = read_file(fields)
    while fields.left():
        saw("joined files")
        output += read_file(fields)
    return output


def read_file(fields):
    mark = fields.position
    require(fields.take(3) == b"\x89\x32\x50", "a file starts with the magic")
    header = Header(fields)
    header_bytes = fields.since(mark)

    frames, packed, hypothesis = [], b"", None
    while not (frames and frames[-1].last):
        frame = read_frame(fields)
        first_size = frames[0].size if frames else frame.size
        fits = frame.size <= first_size if frame.last else frame.size == first_size
        require(fits, "frames have the size of the first, but the last may be smaller")
        require(frame.size or (frame.last and not frames), "only a lone frame may be empty")
        require(
            not frame.padding or (frame.last and header.may_be_ragged), "a ragged frame's place"
        )
        decoded, hypothesis = decode_frame(frame, hypothesis)
        require(not decoded or decoded[-1] % 2**frame.padding == 0, "the padding is zeros")
        seed = xxh3(header_bytes + frame.fields, len(packed))
        require(frame.checksum == xxh3(decoded, seed) % 2**32, "the checksum is right")
        frames.append(frame)
        packed += decoded

    n = 8 * len(packed) - frames[-1].padding
    if header.form == ARRAY:
        require(n == prod(header.shape) * header.item_bits, "an array's frames hold its bits")
    if len(frames) > 1:
        saw("index")
        index = make_index(frames, n, header_bytes)
        require(fields.take(len(index)) == index, "the index is that of the frames")
    return header.output(packed, n)


@dataclass
class Frame:
    kind: int
    last: bool
    variant: int
    size: int
    padding: int
    fields: bytes  # all that comes before the payload
    payload: bytes
    checksum: int
    length: int


def read_frame(fields):
    mark = fields.position
    flags = fields.integer(1)
    kind, last, ragged, variant = flags & 3, bool(flags & 4), flags & 8, flags >> 4
    size = fields.varint()
    require(size <= LARGEST_FRAME, "a frame has at most 64 MiB")
    padding = 0
    if ragged:
        saw(f"ragged frame: kind {kind}")
        padding = fields.integer(1)
        require(1 <= padding <= 7 and size, "padding is 1 to 7 bits of the last byte")
    payload_size = size if kind == STORED else fields.varint()
    require(payload_size <= 2 * size + 4096, "the limit on a payload")
    before = fields.since(mark)
    payload, checksum = fields.take(payload_size), fields.integer(4)
    length = fields.position - mark
    return Frame(kind, last, variant, size, padding, before, payload, checksum, length)


def decode_frame(frame, hypothesis):
    """(the frame's bytes, the file's latest hypothesis)."""
    saw(f"frame: kind {frame.kind}" if frame.size else "frame: empty")
    if frame.kind == STORED:
        require(frame.variant == 0, "a stored frame has no variant")
        return frame.payload, hypothesis
    if frame.kind == BERNOULLI:
        bits = read_bernoulli(frame.payload, 8 * frame.size - frame.padding, frame.variant)
        return pack(bits), hypothesis
    require(frame.variant <= 1, "a context variant is 0 or 1")
    if frame.kind == CONTEXT:
        return read_context(frame.payload, frame.size, frame.variant)
    require(hypothesis, "a frame of kind 3 comes after one of kind 2")
    saw(f"context again: variant {frame.variant}")
    return read_context(frame.payload, frame.size, frame.variant, hypothesis)


def make_index(frames, n, header_bytes):
    entries = [2 * frame.length + (frame.kind == CONTEXT) for frame in frames]
    index = b"".join(entry.to_bytes(4, "little") for entry in entries)
    index += n.to_bytes(8, "little") + frames[0].size.to_bytes(4, "little")
    return index + (xxh3(index, xxh3(header_bytes, 0)) % 2**32).to_bytes(4, "little")
