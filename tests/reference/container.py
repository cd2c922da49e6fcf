"""The container: a header, frames and an index."""

from dataclasses import dataclass
from functools import partial
from math import prod

from xxhash import xxh3_128_digest

from .base import read_extents, undo_extents
from .basics import Fields, pack, require, saw, xxh3
from .bernoulli import read_bernoulli
from .context import read_context
from .header import ARRAY, Header
from .pipeline import read_segment
from .symbols import read_symbols, read_tosses

STORED, BERNOULLI, CONTEXT, CONTEXT_AGAIN = range(4)
LARGEST_FRAME = 64 * 2**20


def read_files(data, base=None):
    """The output of one or more files joined end to end."""
    fields = Fields(data)
    output = b""
    while True:
        start = fields.position
        output += read_file(fields, base)
        rest = fields.data[fields.position :]
        zeros = fields.take(len(rest) - len(rest.lstrip(b"\0")))
        if not fields.left():
            return output
        require(not zeros or (fields.position - start) % 512 == 0, "padding fills whole blocks")
        saw("joined files")


def read_file(fields, base):
    mark = fields.position
    require(fields.take(3) == b"\x89\x32\x50", "a file starts with the magic")
    header = Header(fields)
    header_bytes = fields.since(mark)
    if header.base:
        given = base is not None and (len(base), xxh3_128_digest(base))
        require(header.base == given, "the base is the one that the header names")

    frames, packed, hypothesis = [], b"", None
    while not (frames and frames[-1].last):
        mark = fields.position
        extents = read_extents(fields, len(base)) if header.base else []
        opening = fields.since(mark)
        frame = (read_frame_1 if header.version == 1 else read_frame)(fields)
        frame.length += len(opening)
        if header.version == 1:
            first_size = frames[0].size if frames else frame.size
            fits = frame.size <= first_size if frame.last else frame.size == first_size
            require(fits, "frames have the size of the first, but the last may be smaller")
        lone = frame.last and not frames and len(frame.segments) == 1
        require(lone or all(own.size for own in frame.segments), "only a lone segment may be empty")
        require(
            not frame.padding or (frame.last and header.may_be_ragged), "a ragged frame's place"
        )
        decoded = b""
        for segment in frame.segments:
            segment.extent = segment.size
        frame.segments[0].extent = frame.size + (len(packed) if frame.last else 0)
        for segment in frame.segments:
            decode = decode_frame_1 if header.version == 1 else partial(decode_segment, decoded)
            more, hypothesis = decode(segment, hypothesis)
            decoded += more
        decoded = undo_extents(decoded, 8 * frame.size - frame.padding, extents, base)
        require(not decoded or decoded[-1] % 2**frame.padding == 0, "the padding is zeros")
        seed = xxh3(
            header_bytes + opening + b"".join(own.fields for own in frame.segments), len(packed)
        )
        require(frame.checksum == xxh3(decoded, seed) % 2**32, "the checksum is right")
        frames.append(frame)
        packed += decoded

    n = 8 * len(packed) - frames[-1].padding
    if header.form == ARRAY:
        require(n == prod(header.shape) * header.item_bits, "an array's frames hold its bits")
    if len(frames) > 1:
        saw("index")
        index = make_index(frames, n, header_bytes, header.version)
        require(fields.take(len(index)) == index, "the index is that of the frames")
    return header.output(packed, n)


@dataclass
class Segment:
    kind: int
    size: int
    padding: int
    fields: bytes  # all that comes before the payload
    payload: bytes
    variant: int = 0
    extent: int = 0  # limits its pipeline


@dataclass
class Frame:
    last: bool
    segments: list
    checksum: int
    length: int

    @property
    def size(self):
        return sum(segment.size for segment in self.segments)

    @property
    def padding(self):
        return self.segments[-1].padding


def read_rest_of_segment(fields, mark, kind, ragged):
    size = fields.varint()
    require(size <= LARGEST_FRAME, "a frame has at most 64 MiB")
    padding = 0
    if ragged:
        saw(f"ragged frame: kind {kind}")
        padding = fields.integer(1)
        require(1 <= padding <= 7 and size, "padding is 1 to 7 bits of the last byte")
    payload_size = size if kind == STORED else fields.varint()
    require(payload_size <= 2 * size + 4096, "the limit on a payload")
    return Segment(kind, size, padding, fields.since(mark), fields.take(payload_size))


def read_frame(fields):
    start, segments, ending = fields.position, [], 0
    while not ending:
        mark = fields.position
        kind, ending = divmod(fields.integer(1), 4)
        require(kind <= 4 or 8 <= kind <= 15, "the kind is known")
        segments.append(read_rest_of_segment(fields, mark, kind, ending == 3))
    frame = Frame(ending >= 2, segments, fields.integer(4), fields.position - start)
    require(len(segments) <= 1024 and frame.size <= LARGEST_FRAME, "the limits on a frame")
    return frame


def decode_segment(history, segment, pipeline):
    """(the segment's bytes, the file's latest pipeline)."""
    saw(f"segment: kind {segment.kind}")
    if segment.kind == STORED:
        return segment.payload, pipeline
    if segment.kind >= 8:
        n = 8 * segment.size - segment.padding
        return pack(read_bernoulli(segment.payload, n, segment.kind - 8)), pipeline
    if segment.kind in (3, 4):
        read = read_tosses if segment.kind == 3 else read_symbols
        return read(segment.payload, segment.size, segment.padding), pipeline
    require(pipeline or segment.kind == 1, "a segment of kind 2 comes after one of kind 1")
    given = pipeline if segment.kind == 2 else None
    return read_segment(segment.payload, segment.size, segment.extent, history, given)


def read_frame_1(fields):
    mark = fields.position
    flags = fields.integer(1)
    segment = read_rest_of_segment(fields, mark, flags & 3, flags & 8)
    segment.variant = flags >> 4
    return Frame(bool(flags & 4), [segment], fields.integer(4), fields.position - mark)


def decode_frame_1(frame, hypothesis):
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
        return read_context(frame.payload, frame.size, frame.extent, frame.variant)
    require(hypothesis, "a frame of kind 3 comes after one of kind 2")
    saw(f"context again: variant {frame.variant}")
    return read_context(frame.payload, frame.size, frame.extent, frame.variant, hypothesis)


def make_index(frames, n, header_bytes, version):
    bringer = CONTEXT if version == 1 else 1
    brings = [any(own.kind == bringer for own in frame.segments) for frame in frames]
    numbers = [2 * frame.length + own for frame, own in zip(frames, brings, strict=True)]
    if version == 1:
        numbers += [n % 2**32, n >> 32, frames[0].size]
    else:
        numbers += [8 * frame.size - frame.padding for frame in frames] + [len(frames)]
    index = b"".join(number.to_bytes(4, "little") for number in numbers)
    return index + (xxh3(index, xxh3(header_bytes, 0)) % 2**32).to_bytes(4, "little")
