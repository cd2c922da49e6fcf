"""From bytes to the bit string that a forest models: elements, palette, prediction, block sort."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.entropy import bitstring
from twopart.entropy.bitstring import BYTES_REVERSED, Strings, order_of
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I64, U8, U64, ConstU8
from twopart.transforms import bwt
from twopart.transforms.palette import Palette
from twopart.transforms.predict import Predictor

NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Pipeline:
    width: int
    """Bits in an element: a power of two up to 64."""
    little_endian: bool = False
    palette: Palette | None = None
    predictor: Predictor | None = None
    sorts: bool = False

    @property
    def element_bytes(self) -> int:
        return max(self.width // 8, 1)

    @property
    def coded_width(self) -> int:
        return self.palette.width if self.palette else self.width

    def coded_bits(self, size: int) -> int:
        return 8 * size // self.width * self.coded_width

    def elements(self, data: ConstU8) -> NDArray[Any]:
        return data.view(f"{'<' if self.little_endian else '>'}u{self.element_bytes}")

    @property
    def order(self) -> int:
        return BYTES_REVERSED if self.palette else order_of(self.width, self.little_endian)

    def forward(self, data: ConstU8) -> tuple[U64, I64] | None:
        """The bit string and the block sort's rows; None if a value is not in the palette."""
        n_bits, rows = self.coded_bits(len(data)), NO_ROWS
        if self.sorts:
            data, rows = bwt.forward(data)
        if self.palette:
            ranks = self.palette.ranks(self.elements(data))
            if ranks is None:
                return None
            data = self.palette.packed(ranks)
        words = bitstring.from_bytes(data, self.order)
        if self.predictor:
            self.predictor.run(words, Strings(n_bits), self.coded_width)
        return words, rows

    def inverse(self, words: U64, rows: I64, out: U8) -> None:
        n_bits = self.coded_bits(len(out))
        if self.predictor:
            words = words.copy()  # The ledger may yet need the residuals.
            self.predictor.run(words, Strings(n_bits), self.coded_width, undo=True)
        coded = np.empty((n_bits + 7) // 8, np.uint8) if self.palette or self.sorts else out
        bitstring.to_bytes(words, coded, self.order)
        if self.palette:
            self.palette.paint(coded, self.elements(out))
        elif self.sorts:
            bwt.inverse(coded, rows, out)

    def write(self, writer: ColumnWriter) -> None:
        flags = (self.little_endian, bool(self.palette), bool(self.predictor), self.sorts)
        writer.column((self.width.bit_length() - 1, *flags))
        for transform in (self.palette, self.predictor):
            if transform:
                transform.write(writer)

    @classmethod
    def read(cls, reader: ColumnReader, costs: dict[str, int]) -> "Pipeline":
        """Notes in `costs` the bits that each transform takes."""
        log_width, little_endian, paints, predicts, sorts = reader.numbers(
            the_width=6, the_order=1, the_palette_flag=1, the_prediction_flag=1, the_sort_flag=1
        )
        if (paints and log_width < 3) or (sorts and (log_width != 3 or paints or predicts)):
            raise CorruptDataError("damaged: these transforms do not go together")
        palette = predictor = None
        if paints:
            with reader.charged(costs, "palette"):
                palette = Palette.read(reader, 1 << log_width)
        if predicts:
            with reader.charged(costs, "prediction"):
                predictor = Predictor.read(reader)
        return cls(1 << log_width, bool(little_endian), palette, predictor, bool(sorts))
