"""Records of one size under one hypothesis, each with its own code, a kernel call for them all."""

from functools import cached_property

import numpy as np

from twopart.entropy import bitstring
from twopart.entropy.bitstring import LEAD, Strings
from twopart.entropy.fields import Cursor
from twopart.entropy.probability_table import ZEROS
from twopart.entropy.range_coder import padded
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, U64, ConstU8
from twopart.models.context import body, serial
from twopart.models.hypothesis import Hypothesis
from twopart.models.pipeline import Pipeline

_BATCH_BITS = 1 << 22


class Batch:
    """`number` records in one bit string, with zeros between them as far as offsets `reach`."""

    def __init__(self, pipeline: Pipeline, size: int, number: int, reach: int) -> None:
        self._pipeline, self._size = pipeline, size
        n_bits = pipeline.coded_bits(size)
        stride = (n_bits + 63) // 64 + ((reach + 63) // 64 + LEAD if number > 1 else 0)
        self.strings = Strings(n_bits, LEAD, number, stride)

    def _rows(self, records: ConstU8) -> ConstU8 | None:
        """Each record through the palette, then to a whole number of bytes."""
        palette, number = self._pipeline.palette, self.strings.number
        if not palette:
            return records
        ranks = palette.ranks(self._pipeline.elements(records.ravel()))
        if ranks is None:
            return None
        ranks = ranks.reshape(number, -1)
        whole = np.zeros((number, (ranks.shape[1] + 7) // 8 * 8), ranks.dtype)
        whole[:, : ranks.shape[1]] = ranks
        return palette.packed(whole.ravel()).reshape(number, -1)[
            :, : (self.strings.n_bits + 7) // 8
        ]

    def forward(self, records: ConstU8) -> U64 | None:
        """From a row for each record. None if a value is not in the palette."""
        pipeline, rows = self._pipeline, self._rows(records)
        if rows is None:
            return None
        if self.strings.number > 1:
            spaced = np.zeros((self.strings.number, 8 * self.strings.stride), np.uint8)
            spaced[:, : rows.shape[1]] = rows
            rows = spaced
        words = bitstring.from_bytes(rows.ravel(), pipeline.order)
        if pipeline.predictor:
            pipeline.predictor.run(words, self.strings, pipeline.coded_width)
        return words

    def inverse(self, words: U64) -> U8:
        pipeline, number = self._pipeline, self.strings.number
        if pipeline.predictor:
            pipeline.predictor.run(words, self.strings, pipeline.coded_width, undo=True)
        rows = np.empty((number, 8 * self.strings.stride), np.uint8)
        bitstring.to_bytes(words, rows.ravel(), pipeline.order)
        if not pipeline.palette:
            return rows[:, : self._size]
        elements = np.empty(
            rows.size * 8 // pipeline.coded_width * pipeline.element_bytes, np.uint8
        )
        pipeline.palette.paint(rows.ravel(), pipeline.elements(elements))
        return elements.reshape(number, -1)[:, : self._size]


class RecordCoder:
    def __init__(self, hypothesis: Hypothesis) -> None:
        self._pipeline, self._forest = hypothesis.pipeline, hypothesis.forest

    @cached_property
    def _reach(self) -> int:
        forest = self._forest
        return max(forest.reach, forest.width * max(forest.run_lags, default=1))

    @cached_property
    def _zero_planes(self) -> np.uint64:
        digits = "".join(str(int(kind == ZEROS)) for kind in self._forest.kinds)
        return np.uint64(int(digits * (64 // len(digits)), 2))

    def batch_size(self, size: int, laned: bool) -> int:
        """The most records that `encode` and `decode` take at once."""
        if laned or self._forest.coin:
            return 1
        return max(_BATCH_BITS // (8 * size + self._reach + 64 * LEAD), 1)

    def encode(self, records: ConstU8, n_lanes: int) -> list[bytes | None]:
        """A body for each row; None where the hypothesis gives it no probability."""
        number, size = records.shape
        batch, forest = Batch(self._pipeline, size, number, self._reach), self._forest
        words = None if size % self._pipeline.element_bytes or not size else batch.forward(records)
        if words is None or (self._zero_planes and np.bitwise_or.reduce(words) & self._zero_planes):
            halves = np.array_split(records, 2) if number > 1 else []
            return [code for half in halves for code in self.encode(half, n_lanes)] or [None]
        if n_lanes:
            pieces = body.encode_lanes(words, batch.strings.n_bits, forest, n_lanes)
            return [pieces and b"".join(pieces)]  # type: ignore[list-item, arg-type]
        if forest.coin:
            return [body.encode_stream(words, batch.strings.n_bits, forest).tobytes()]
        marks = body.marks_of(words, batch.strings, forest)
        codes, ends = serial.encode(
            words, batch.strings, forest.serial_table, forest.run_mode, marks
        )
        joined, start, bodies = codes.tobytes(), 0, []
        for end in ends.tolist():
            bodies.append(joined[start : (start := (end + 7) >> 3)])
        return bodies  # type: ignore[return-value]

    def decode(self, bodies: list[bytes], size: int, laned: bool) -> U8:
        """A row for each body."""
        if size % self._pipeline.element_bytes:
            raise CorruptDataError("damaged: a record is not a whole number of elements")
        batch, forest = Batch(self._pipeline, size, len(bodies), self._reach), self._forest
        strings = batch.strings
        if laned or forest.coin:
            return batch.inverse(body.decode(Cursor(bodies[0]), laned, strings.n_bits, forest)[0])
        words = bitstring.blank(64 * strings.number * strings.stride)
        data, bounds = padded(np.frombuffer(b"".join(bodies), np.uint8)), [0]
        for code in bodies:
            bounds.append(bounds[-1] + len(code))
        starts = np.array(bounds[:-1])
        ends = serial.decode(
            words, strings, forest.serial_table, forest.run_mode, data, starts
        ).tolist()
        if min(ends) < 0 or [(end + 7) >> 3 for end in ends] != bounds[1:]:
            raise CorruptDataError("a record is damaged, or was encoded with another model")
        return batch.inverse(words)
