"""A saved model, and the records coded under it."""

from collections import defaultdict
from enum import IntEnum

import numpy as np
import xxhash

from twopart.container import version1
from twopart.container.frame import check_padding
from twopart.container.header import MAGIC, Content, Form
from twopart.container.pipeline import Pipeline
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, enough_memory, varint
from twopart.errors import CorruptDataError, LimitError
from twopart.immutable import cached
from twopart.jit.kernel import ConstU8
from twopart.options import MAX_FRAME_SIZE
from twopart.stream import BYTE, Stream

MODEL_MAGIC = b"\x892M"
MAX_RECORD_BITS = 8 * MAX_FRAME_SIZE
_CHECK = 4
_BATCH_BYTES = 1 << 19
_DAMAGED = "a record is damaged, or was encoded with another model"


class Mode(IntEnum):
    USUAL = 0
    """Coded, and as long as the model's usual record."""
    RESIZED = 1
    STORED = 2
    FILE = 3
    """A whole .2p file."""


def save_model(content: Content, n_bits: int, pipeline: Pipeline) -> bytes:
    writer = ColumnWriter()
    pipeline.write(writer)
    fields = content.header[len(MAGIC) :] + varint(n_bits)
    saved = MODEL_MAGIC + fields + writer.finish()[0].tobytes()
    return saved + xxhash.xxh3_64_intdigest(saved).to_bytes(8, "little")


def _batch_size(n_bits: int) -> int:
    return 8 * _BATCH_BYTES // (n_bits + 1) + 1


class SavedModel:
    """A saved pipeline, which codes records given as packed bits.

    A record's length is counted in units: a bit, a byte, or one step along an array's first axis.
    """

    def __init__(self, saved: bytes) -> None:
        if not saved.startswith(MODEL_MAGIC):
            raise CorruptDataError("not a twopart model")
        self._key = int.from_bytes(saved[-8:], "little")
        if xxhash.xxh3_64_intdigest(saved[:-8]) != self._key:
            raise CorruptDataError("damaged or truncated: the model does not match its checksum")
        cursor = Cursor(saved[len(MODEL_MAGIC) : -8])
        self.content = Content.read(cursor)
        self.n_bits = cursor.varint("the length of a record", MAX_RECORD_BITS)
        if self.content.version == 1:
            self.pipeline = version1.read_saved_pipeline(cursor, self.n_bits)
        else:
            reader = ColumnReader(cursor.rest())
            self.pipeline = Pipeline.read(reader, {})
            reader.finish_last()
        if (
            not all(transform.SUITS_RECORDS for transform in self.pipeline.transforms)
            or self.content.base
            or not self.n_bits
            or self.content.n_bits not in (None, self.n_bits)
            or not all(self.content.shape)
            or not self.unit
            or self.n_bits % self.unit
        ):
            raise CorruptDataError("damaged: the model's parts do not go together")
        self._pipelines = {Mode.USUAL: self.pipeline, Mode.RESIZED: self.pipeline.in_one_stream()}

    @cached
    def unit(self) -> int:
        if self.content.form == Form.ARRAY:
            return self.n_bits // (*self.content.shape, 1)[0]
        return 8 if self.content.form == Form.BYTES else 1

    def _check(self, mode: int, n_bits: int, data: bytes | ConstU8) -> bytes:
        digest = xxhash.xxh3_64_intdigest(data, self._key ^ n_bits)  # type: ignore[arg-type]
        return ((digest & 0xFFFFFFFC) | mode).to_bytes(_CHECK, "little")

    def _part_twos(self, rows: ConstU8, mode: Mode) -> list[bytes | None]:
        """One for each row; None where the pipeline cannot code it."""
        pipeline = self._pipelines[mode]
        streams = pipeline.forward(Stream.of_bytes(rows)) if rows.size else None
        if bodies := streams and pipeline.encode(streams):
            return [b"".join(body) for body in bodies]  # type: ignore[arg-type]
        halves = np.array_split(rows, 2) if len(rows) > 1 else []
        return [code for half in halves for code in self._part_twos(half, mode)] or [None]

    def encode(self, rows: ConstU8, n_bits: int) -> list[bytes]:
        """A record for each row; stored where coding would not shorten it."""
        length, step = varint(n_bits // self.unit), _batch_size(n_bits)
        mode, prefix = (Mode.USUAL, b"") if n_bits == self.n_bits else (Mode.RESIZED, length)
        records, size = [], rows.shape[1]
        for first in range(0, len(rows), step):
            # The code and the checksum come from one copy, since the caller's rows may change.
            joined, start = rows[first : first + step].tobytes(), 0
            some = np.frombuffer(joined, np.uint8).reshape(min(step, len(rows) - first), size)
            for body in self._part_twos(some, mode):
                data = joined[start : (start := start + size)]
                if body is not None and len(body) <= size:
                    records.append(self._check(mode, n_bits, data) + prefix + body)
                else:
                    records.append(self._check(Mode.STORED, n_bits, data) + length + data)
        return records

    def wrap(self, file: bytes) -> bytes:
        return self._check(Mode.FILE, 0, file) + file

    def decode(
        self, records: list[bytes], max_size: int | None = None
    ) -> list[tuple[ConstU8, int | None]]:
        """Each record's packed bits and their number; or its .2p file and None."""
        decoded: list[tuple[ConstU8, int | None]] = [(_NOTHING, None)] * len(records)
        coded: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        for index, record in enumerate(records):
            if len(record) < _CHECK:
                raise CorruptDataError("truncated: a record is shorter than its checksum")
            mode = record[0] & 3
            if mode == Mode.USUAL:
                coded[self.n_bits].append((index, record[_CHECK:]))
                continue
            cursor, n_bits = Cursor(record[_CHECK:]), None
            if mode != Mode.FILE:
                n_bits = self.unit * cursor.varint(
                    "a record's length", MAX_RECORD_BITS // self.unit
                )
            rest = cursor.rest()
            if mode == Mode.RESIZED and n_bits:
                coded[n_bits].append((index, rest.tobytes()))
            elif n_bits is None or (mode == Mode.STORED and len(rest) == (n_bits + 7) // 8):
                decoded[index] = rest, n_bits
            else:
                raise CorruptDataError(_DAMAGED)
        longest = max([0, *coded, *(n_bits or 0 for _, n_bits in decoded)])
        if max_size is not None and self.content.output_size(longest) > max_size:
            raise LimitError(f"the output would be over max_size, {max_size} bytes")
        for n_bits, group in coded.items():
            pipeline = self._pipelines[Mode.USUAL if n_bits == self.n_bits else Mode.RESIZED]
            for first in range(0, len(group), step := _batch_size(n_bits)):
                indices, bodies = zip(*group[first : first + step], strict=True)
                with enough_memory("a record"):
                    out = Stream.empty(len(bodies), BYTE, (n_bits + 7) // 8)
                    try:
                        pipeline.decode([None] * len(pipeline.transforms), bodies, out)
                    except CorruptDataError:
                        raise CorruptDataError(_DAMAGED) from None
                for index, row in zip(indices, out.data, strict=True):
                    decoded[index] = row, n_bits
        for record, (data, length) in zip(records, decoded, strict=True):
            if self._check(record[0] & 3, length or 0, data) != record[:_CHECK]:
                raise CorruptDataError(_DAMAGED)
            check_padding(data, length or 0)
        return decoded


_NOTHING = np.empty(0, np.uint8)
