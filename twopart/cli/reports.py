"""Ledgers as tables for people and as JSON for programs."""

import json
from collections.abc import Iterable, Mapping

import click

from twopart.cli.failures import blaming
from twopart.cli.names import printable, shown
from twopart.theory.ledger import Ledger
from twopart.wording import counted

_BITS, _IDEAL_BITS = "{:,}", "{:z,.2f}"
_ROWS = {
    "bins K": ("bins", _BITS),
    "bin index k": ("bin_index", _BITS),
    "level r_k": ("level", "{:.10g}"),
    "part one, measured": ("header_bits", _BITS),
    "part two, measured": ("body_bits", _BITS),
    "part two, theory": ("ideal_body_bits", _IDEAL_BITS),
    "redundancy, measured": ("redundancy_bits", _IDEAL_BITS),
    "redundancy, theory": ("ideal_redundancy_bits", _IDEAL_BITS),
    "framing": ("framing_bits", _BITS),
    "total": ("total_bits", _BITS),
}
_SEGMENTS_SHOWN = 10
_UNWRAPPED = 1 << 16  # A narrow terminal may fold a line, but no figure is ever cut short.


def print_lines(*lines: str) -> None:
    with blaming("stdout"):
        print(*lines, sep="\n", flush=True)


def print_json(name: str, ledger: Ledger, err: bool = False, **extras: object) -> None:
    """One object on one line: the file's name, its ledger's fields, then `extras`."""
    with blaming("stderr" if err else "stdout"):
        click.echo(json.dumps({"file": name, **ledger.as_dict(), **extras}), err=err)


def model_name(ledger: Ledger) -> str:
    return f"{ledger.model} {ledger.quantizer}" if ledger.quantizer else ledger.model


def findings(ledger: Ledger) -> list[str]:
    """Each segment's bytes, model and bits, and what each transform cost, in words."""
    lines = []
    for own in ledger.segments[:_SEGMENTS_SHOWN]:
        where = f"bytes {own.start:,} to {own.stop - 1:,}" if own.stop > own.start else "no bytes"
        bits = f"part one {own.header_bits:,} bits, part two {own.body_bits:,} bits"
        lines.append(f"{where}: {own.model} model; {bits}")
        lines += [f"  {phrase}" for phrase in own.found.split("; ") if phrase]
    if (hidden := ledger.n_segments - _SEGMENTS_SHOWN) > 0:
        listed = len(ledger.segments)
        which = "them all" if listed == ledger.n_segments else f"the first {listed:,}"
        lines.append(f"and {counted(hidden, 'more segment')}; --json lists {which}")
    costs = ledger.transforms.items()
    return [*lines, *(f"{name}: {bits:,} bits of part one" for name, bits in costs)]


def print_table(name: str, columns: Mapping[str, Ledger], remarks: Iterable[str]) -> None:
    """Ledgers of the same data side by side, with a line above on the data and `remarks` below."""
    from rich.console import Console
    from rich.table import Column, Table

    ledgers = list(columns.values())
    titles = (Column(title.replace(" ", "\n", 1), justify="right") for title in columns)
    table = Table("bits", *titles, box=None, pad_edge=False)
    for label, (field, style) in _ROWS.items():
        values = [getattr(ledger, field) for ledger in ledgers]
        if any(value is not None for value in values):
            table.add_row(label, *("" if v is None else style.format(v) for v in values))
    table.add_row("total in bytes", *(f"{ledger.total_bits // 8:,}" for ledger in ledgers))
    data = ledgers[0]
    if data.n_bits:
        table.add_row("total / N", *(f"{each.total_bits / data.n_bits:.2%}" for each in ledgers))

    console = Console(markup=False, emoji=False, highlight=False, width=_UNWRAPPED)
    with console.capture() as drawn:
        console.print(table)
    heading = (
        f"{shown(name)}: N = {data.n_bits:,} bits, {data.ones:,} ones, "
        f"θ̂ = {data.theta_hat:.10g}, N·H(θ̂) = {data.entropy_bits:,.2f} bits"
    )
    rows = map(str.rstrip, drawn.get().splitlines())
    print_lines(heading, *rows, "", *map(printable, remarks), "")
