"""Codecs for one kind of data, on one thread. Each is given an array as it is in memory."""

import io
import lzma
from collections.abc import Callable
from functools import partial
from typing import Any

import blosc2
import crackle
import fpzip
import imagecodecs
import numpy as np
import soundfile
from pcodec import ChunkConfig, standalone

import twopart
from benchmarks import system_peers
from benchmarks.race import Codec, is_same


def _codec(
    array: np.ndarray, compress: Callable[[Any], Any], decompress: Callable[[Any], Any]
) -> Codec:
    return Codec(
        lambda _: compress(array), lambda blob: decompress(blob).reshape(-1).view(np.uint8)
    )


def as_numbers(array: np.ndarray) -> np.ndarray:
    return array.view(np.int64) if array.dtype.kind == "M" else array


def of_twopart(array: np.ndarray, effort: int) -> Codec:
    compress = partial(twopart.compress, threads=1, effort=effort)
    return _codec(array, compress, partial(twopart.decompress_array, threads=1))


def pcodec(array: np.ndarray) -> Codec:
    compress = partial(standalone.simple_compress, config=ChunkConfig(enable_8_bit=True))
    return _codec(as_numbers(array).ravel(), compress, standalone.simple_decompress)


def blosc2_bytedelta(array: np.ndarray) -> Codec:
    filters = [blosc2.Filter.SHUFFLE, blosc2.Filter.BYTEDELTA]
    how = {"filters": filters, "filters_meta": [0, array.itemsize], "typesize": array.itemsize}
    compress = partial(blosc2.compress2, codec=blosc2.Codec.ZSTD, clevel=5, nthreads=1, **how)
    return _codec(
        as_numbers(array),
        compress,
        lambda blob: np.frombuffer(blosc2.decompress2(blob, nthreads=1), np.uint8),
    )


def plain_crackle(volume: np.ndarray, **options: int) -> Codec:
    """It takes unsigned labels in Fortran order, which a transposed view gives it."""
    given = volume.view(f"u{volume.itemsize}").T
    return Codec(
        lambda _: crackle.compress(given, parallel=1, **options),
        lambda blob: crackle.decompress(blob, parallel=1).T.ravel(),
    )


def tuned_crackle(volume: np.ndarray) -> Codec:
    inner = plain_crackle(volume, markov_model_order=5)
    return Codec(
        lambda data: lzma.compress(inner.compress(data)),
        lambda blob: inner.decompress(lzma.decompress(blob)),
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


def _is_labels(array: np.ndarray) -> bool:
    """A volume of integers, most of which equal the next."""
    is_volume = array.ndim == 3 and array.dtype.kind in "iu" and min(array.shape) > 1
    return is_volume and bool(np.mean(array[..., 1:] == array[..., :-1]) >= 0.75)


def _candidates(data: bytes) -> dict[str, tuple[Codec, bytes]]:
    if data.startswith(b"P4") and (jbig := system_peers.jbig()):
        return {"JBIG": (jbig, data)}
    try:
        array = np.ascontiguousarray(np.lib.format.read_array(io.BytesIO(data)))
    except ValueError:
        return {}
    if array.dtype.kind not in "biufM" or not array.size:
        return {}
    codecs = {"pcodec": pcodec(array), "blosc2": blosc2_bytedelta(array)}
    if _is_labels(array):
        codecs["crackle"] = tuned_crackle(array)
    return {name: (codec, array.tobytes()) for name, codec in codecs.items()}


def _restores(codec: Codec, data: bytes) -> bool:
    try:
        return is_same(codec.decompress(codec.compress(data)), data)
    except (TypeError, ValueError, RuntimeError):
        return False


def for_file(data: bytes) -> dict[str, tuple[Codec, bytes]]:
    """The specialists that can take a .pbm or .npy file, each with the bytes that it restores."""
    return {name: entry for name, entry in _candidates(data).items() if _restores(*entry)}
