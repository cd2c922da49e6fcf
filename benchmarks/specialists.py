"""Codecs for arrays of numbers, on one thread. Each is given the array as it is in memory."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import blosc2
import fpzip
import imagecodecs
import numpy as np
import soundfile
from pcodec import ChunkConfig, standalone

import twopart
from benchmarks.race import Codec


def _codec(
    array: np.ndarray, compress: Callable[[Any], Any], decompress: Callable[[Any], Any]
) -> Codec:
    return Codec(
        lambda _: compress(array), lambda blob: decompress(blob).reshape(-1).view(np.uint8)
    )


def _numbers(array: np.ndarray) -> np.ndarray:
    return array.view(np.int64) if array.dtype.kind == "M" else array


def of_twopart(array: np.ndarray, effort: int) -> Codec:
    compress = partial(twopart.compress, threads=1, effort=effort)
    return _codec(array, compress, partial(twopart.decompress_array, threads=1))


def pcodec(array: np.ndarray) -> Codec:
    compress = partial(standalone.simple_compress, config=ChunkConfig())
    return _codec(_numbers(array).ravel(), compress, standalone.simple_decompress)


def blosc2_bytedelta(array: np.ndarray) -> Codec:
    filters = [blosc2.Filter.SHUFFLE, blosc2.Filter.BYTEDELTA]
    how = {"filters": filters, "filters_meta": [0, array.itemsize], "typesize": array.itemsize}
    compress = partial(blosc2.compress2, codec=blosc2.Codec.ZSTD, clevel=5, nthreads=1, **how)
    return _codec(
        _numbers(array),
        compress,
        lambda blob: np.frombuffer(blosc2.decompress2(blob, nthreads=1), np.uint8),
    )


def _of_pixels(
    array: np.ndarray, compress: Callable[[Any], Any], decompress: Callable[[Any], Any]
) -> Codec:
    """Slices are stacked into one image."""
    return _codec(
        array.view(f"u{array.itemsize}").reshape(-1, array.shape[-1]), compress, decompress
    )


def _flac(array: np.ndarray) -> Codec:
    """Level 8, of 24-bit samples, which libsndfile takes in the top of 32."""

    def compress(samples: np.ndarray) -> bytes:
        file = io.BytesIO()
        soundfile.write(file, samples << 8, 48000, "PCM_24", format="FLAC", compression_level=1)
        return file.getvalue()

    return _codec(
        array, compress, lambda blob: soundfile.read(io.BytesIO(blob), dtype="int32")[0] >> 8
    )


BY_NAME: dict[str, Callable[[np.ndarray], Codec]] = {
    "pcodec": pcodec,
    "blosc2_bytedelta": blosc2_bytedelta,
    "fpzip": partial(_codec, compress=fpzip.compress, decompress=fpzip.decompress),
    "jpegls": partial(
        _of_pixels, compress=imagecodecs.jpegls_encode, decompress=imagecodecs.jpegls_decode
    ),
    "jxl7": partial(
        _of_pixels,
        compress=partial(imagecodecs.jpegxl_encode, lossless=True, effort=7, numthreads=1),
        decompress=partial(imagecodecs.jpegxl_decode, numthreads=1),
    ),
    "flac8": _flac,
}
"""As the corpus's table names them."""
