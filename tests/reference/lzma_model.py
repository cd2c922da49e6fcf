"""LZMA, whose own format is xz's."""

import lzma

from .basics import Stage, require
from .numeric import numbers


class Lzma(Stage):
    def __init__(self, stream, width, little_endian):
        super().__init__(stream, width, little_endian)
        require(width == 8, "LZMA takes bytes")
        (self.filters_branches,) = numbers(stream, 1)

    def decode(self, body, length, may_use_lanes):
        filters = [{"id": lzma.FILTER_X86}] if self.filters_branches else []
        filters.append({"id": lzma.FILTER_LZMA2, "dict_size": max(length, 4096)})
        decoder = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters)
        try:
            output = decoder.decompress(bytes(body), length + 1)
        except lzma.LZMAError:
            output = None
        require(output is not None, "the body is an LZMA2 stream")
        require(
            len(output) == length and decoder.eof and not decoder.unused_data,
            "it ends with the body",
        )
        return list(output)
