"""`twopart -l`: the sizes of .2p files, with no decoding."""

import os
from collections.abc import Sequence
from typing import BinaryIO, cast

from twopart.cli.batch import for_each
from twopart.cli.names import shown
from twopart.cli.reports import print_lines
from twopart.cli.sources import open_source
from twopart.wording import counted

_ROW = "{:>15} {:>15} {:>7}  {}"


def _print_row(compressed: int, original: int, label: str) -> None:
    ratio = f"{compressed / original:.3f}" if original else "-"
    print_lines(_ROW.format(compressed, original, ratio, label))


def list_sizes(files: Sequence[str]) -> None:
    from twopart.api.stream_decoding import declared_size

    rows: list[tuple[int, int]] = []

    def job(name: str, _: object) -> None:
        with open_source(name) as source:
            original = declared_size(cast(BinaryIO, source))
            compressed = source.seek(0, os.SEEK_END) if source.seekable() else source.position
        if not rows:
            print_lines(_ROW.format("compressed", "original", "ratio", "name"))
        rows.append((compressed, original))
        _print_row(compressed, original, shown(name))

    try:
        for_each(files, job)
    finally:
        if len(rows) > 1:
            compressed, original = map(sum, zip(*rows, strict=True))
            _print_row(compressed, original, f"({counted(len(rows), 'file')})")
