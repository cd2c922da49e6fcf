"""One pass of the library over a source, under a progress bar."""

import io
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from twopart.cli.sources import Source
from twopart.options import Options
from twopart.theory.ledger import Ledger

if TYPE_CHECKING:
    from twopart.api.stream_decoding import Decoded


def _binary(source: Source, sink: io.RawIOBase) -> tuple[BinaryIO, BinaryIO]:
    return cast(BinaryIO, source), cast(BinaryIO, sink)


def encode(source: Source, sink: io.RawIOBase, options: Options, base: Any = None) -> None:
    """Write a .2p file."""
    from twopart.api.stream_encoding import compress_stream

    with source.progress("compressing"):
        compress_stream(*_binary(source, sink), options, n_bits=source.n_bits, base=base)


def measure(source: Source, sink: io.RawIOBase, options: Options, base: Any = None) -> Ledger:
    """Write a .2p file or, as `options` say, a raw codeword, and account for its bits."""
    from twopart.api.stream_encoding import compress_raw_stream, compress_stream

    ends = _binary(source, sink)
    with source.progress("compressing"):
        if options.raw:
            return compress_raw_stream(*ends, options, n_bits=source.n_bits)
        return cast(
            Ledger, compress_stream(*ends, options, n_bits=source.n_bits, account=True, base=base)
        )


def decode(
    source: Source,
    sink: io.RawIOBase,
    threads: int | None,
    activity: str = "decompressing",
    **how: Any,
) -> "Decoded":
    """Decode a .2p file, or several that were concatenated."""
    from twopart.api.stream_decoding import decompress_stream

    with source.progress(activity):
        return decompress_stream(*_binary(source, sink), threads=threads, **how)


def size_in_index(name: str) -> int:
    """What a .2p file says that it decodes to; 0 if it has no index, as when it is one frame."""
    from twopart.api.stream_decoding import indexed_size

    with open(name, "rb") as file:
        return indexed_size(file) or 0


def decode_raw(
    source: Source, sink: io.RawIOBase, n_bits: int, options: Options, max_size: int | None = None
) -> None:
    """Decode a raw codeword."""
    from twopart.api.stream_decoding import decompress_raw_stream

    with source.progress("decompressing"):
        decompress_raw_stream(*_binary(source, sink), n_bits, options, max_size)


def decode_range(
    source: Source, sink: io.RawIOBase, span: slice, threads: int | None, base: Any
) -> bool:
    """Decode the bytes of `span`, or as many as the data has. Tell whether they are an array's."""
    from twopart.api.file import open as open_compressed

    data = open_compressed(cast(BinaryIO, source), "rb", threads=threads, base=base)
    with source.progress("decompressing"), data:
        for piece in data.decoded(span.start, span.stop):
            sink.write(piece)
    return bool(data.has_array)
