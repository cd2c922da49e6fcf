"""Peers in system libraries (Debian's libhtscodecs2 and libjbig0), called in this process.

Each function gives None where its library is not installed.
"""

import ctypes
import re
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_ulong, c_void_p
from ctypes.util import find_library
from functools import cache
from typing import Any

import numpy as np

from benchmarks.race import Codec, require

_RANS_ORDER_0_32_WAY = 4

# What `pbmtojbg -q` sets: ILEAVE | SMID, then TPDON | TPBON | DPON, then the reach of the
# adaptive pixel. A stripe height of 0 and a vertical reach of -1 keep the library's defaults.
_JBIG_OPTIONS = (0x03, 0x1C, c_ulong(0), 8, -1)
# The library's state is opaque here; this is far more than either of its structures takes.
_JBIG_STATE_BYTES = 1 << 14
_JBIG_SINK = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)
_PBM_HEADER = re.compile(rb"P4\s+(\d+)\s+(\d+)\s")


@cache
def _library(name: str) -> ctypes.CDLL | None:
    path = find_library(name)
    if path is None:
        print(f"\nlib{name} is not installed, so it is left out.")
        return None
    return ctypes.CDLL(path)


def htscodecs() -> Codec | None:
    """CRAM's static rANS on bytes: order 0, 32 states, with the widest vectors the CPU has."""
    if (lib := _library("htscodecs")) is None:
        return None
    lib.rans_compress_bound_4x16.restype = c_uint
    lib.rans_compress_to_4x16.restype = lib.rans_uncompress_to_4x16.restype = c_void_p

    def compress(data: bytes) -> Any:
        size = c_uint(lib.rans_compress_bound_4x16(len(data), _RANS_ORDER_0_32_WAY))
        out = np.empty(4 + size.value, np.uint8)
        out[:4].view(np.uint32)[0] = len(data)
        done = lib.rans_compress_to_4x16(
            data, len(data), out[4:].ctypes, byref(size), _RANS_ORDER_0_32_WAY
        )
        require(done is not None, "htscodecs could not compress")
        return out[: 4 + size.value]

    def decompress(blob: Any) -> Any:
        size = c_uint(blob[:4].view(np.uint32)[0])
        out = np.empty(size.value, np.uint8)
        done = lib.rans_uncompress_to_4x16(blob[4:].ctypes, len(blob) - 4, out.ctypes, byref(size))
        require(done is not None, "htscodecs could not decompress")
        return out

    return Codec(compress, decompress)


def jbig() -> Codec | None:
    """Sequential JBIG, from and to a binary PBM file whose header is minimal."""
    if (lib := _library("jbig")) is None:
        return None
    lib.jbg_dec_getimage.restype = c_void_p
    lib.jbg_dec_getsize.restype = c_ulong
    lib.jbg_dec_getwidth.restype = lib.jbg_dec_getheight.restype = c_ulong

    def compress(pbm: bytes) -> bytes:
        header = _PBM_HEADER.match(pbm)
        if header is None:
            raise ValueError("JBIG needs a binary PBM file")
        width, height = int(header[1]), int(header[2])
        # A copy, since the encoder may write to its input.
        pixels = np.frombuffer(pbm, np.uint8, (width + 7) // 8 * height, header.end()).copy()
        pieces: list[bytes] = []
        sink = _JBIG_SINK(lambda start, size, _: pieces.append(ctypes.string_at(start, size)))
        planes = (c_void_p * 1)(pixels.ctypes.data)
        state = ctypes.create_string_buffer(_JBIG_STATE_BYTES)
        lib.jbg_enc_init(state, c_ulong(width), c_ulong(height), c_int(1), planes, sink, None)
        lib.jbg_enc_layers(state, 0)
        lib.jbg_enc_options(state, *_JBIG_OPTIONS)
        lib.jbg_enc_out(state)
        lib.jbg_enc_free(state)
        return b"".join(pieces)

    def decompress(blob: bytes) -> bytes:
        state = ctypes.create_string_buffer(_JBIG_STATE_BYTES)
        lib.jbg_dec_init(state)
        status = lib.jbg_dec_in(state, c_char_p(blob), c_size_t(len(blob)), None)
        if status:
            raise ValueError("JBIG could not decompress")
        header = b"P4\n%d %d\n" % (lib.jbg_dec_getwidth(state), lib.jbg_dec_getheight(state))
        pixels = ctypes.string_at(lib.jbg_dec_getimage(state, 0), lib.jbg_dec_getsize(state))
        lib.jbg_dec_free(state)
        return header + pixels

    return Codec(compress, decompress)
