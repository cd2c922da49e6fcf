"""The variables of a netCDF-3 file, with offsets of 32 or 64 bits."""

import io
import struct
from collections.abc import Iterator

import numpy as np

from twopart.encoder import constants
from twopart.encoder.hints.hint import Hint
from twopart.jit.kernel import ConstU8

_HEADER_FIELDS = 1 << 14
"""The most that are read of a netCDF header, which is enough for some hundreds of variables."""
MAGIC = rb"CDF[\x01\x02]"
_DTYPES = {1: "i1", 2: "u1", 3: ">i2", 4: ">i4", 5: ">f4", 6: ">f8"}


class _Header(io.BytesIO):
    _numbers = 0

    def number(self, code: str = ">I") -> int:
        self._numbers += 1
        if self._numbers > _HEADER_FIELDS:
            raise ValueError("the header is too long")
        return int(struct.unpack(code, self.read(struct.calcsize(code)))[0])

    def skip(self, size: int = 1) -> None:
        """Skip a count and that many values of `size` bytes, padded to four bytes."""
        self.seek(-(-self.number() * size // 4) * 4, io.SEEK_CUR)

    def entries(self) -> Iterator[None]:
        """Yields once for each entry of a list, with the position just past its name."""
        self.number()
        for _ in range(self.number()):
            self.skip()
            yield

    def skip_attributes(self) -> None:
        for _ in self.entries():
            self.skip(np.dtype(_DTYPES[self.number()]).itemsize)


def _size(hint: Hint) -> int:
    return hint.stop - hint.first


def read(data: ConstU8, start: int) -> Iterator[Hint]:
    header = _Header(data[4 : constants.LONGEST_HEADER].tobytes())
    records, lengths = header.number(), [header.number() for _ in header.entries()]
    header.skip_attributes()
    fixed, record_variables, record = [], [], 0
    for _ in header.entries():
        shape = [lengths[header.number()] for _ in range(min(header.number(), constants.BLOCKS))]
        header.skip_attributes()
        dtype, size = np.dtype(_DTYPES[header.number()]), header.number()
        first = start + header.number(">I" if data[3] == 1 else ">Q")
        hint = Hint.of_array(dtype, tuple(own or 1 for own in shape), first, first)
        if 0 in shape and records != 1:
            record_variables.append(hint)
            record += size
        else:
            fixed.append(hint)
    if records > 1 and record_variables:
        # Record variables are interleaved. If one fills nearly all of a record, hint all as it.
        hint, first = max(record_variables, key=_size), min(record_variables).first
        if hint.element and _size(hint) > (1 - constants.SLIGHT) * record:
            whole = hint._replace(start=first, first=first, stop=first + records * record)
            yield whole.with_stride(record // hint.element.size)
    # Largest first, since the finder takes only a few small arrays.
    yield from sorted(fixed, key=_size, reverse=True)
