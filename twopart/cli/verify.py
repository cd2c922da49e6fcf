"""`twopart verify`: a real round trip, and the measured bits beside the theory's."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import click

from twopart.cli import flags
from twopart.cli.batch import for_each
from twopart.cli.comparison import Comparison
from twopart.cli.failures import CommandError
from twopart.cli.passes import decode, decode_raw, measure
from twopart.cli.reports import print_json, print_table
from twopart.cli.sources import Source, open_for_study, spool
from twopart.errors import CorruptDataError
from twopart.options import Options
from twopart.theory.ledger import Ledger
from twopart.theory.table import findings, model_name

_BOUND_BITS = 2
_TOLERANCE_BITS = 0.01
_LONGEST_PROMISED = 1 << 36


class _Trial(NamedTuple):
    ledger: Ledger
    faults: list[str]


def _round_trip(source: Source, options: Options) -> _Trial:
    """Compress to disk, decode those bytes, and check the result and the ledger."""
    with spool(source.name) as (sink, written):
        source.seek(0)
        ledger = measure(source, sink, options)
        n_bits = 8 * source.position if source.n_bits is None else source.n_bits
        written.seek(0)
        faults = [*_decoding_faults(written, source, n_bits, options), *_bound_faults(ledger)]
    if ledger.total_bits != 8 * sink.size:
        faults.append(f"the ledger has {ledger.total_bits} bits, the output {8 * sink.size}")
    kind = "raw codeword" if options.raw else ".2p file"
    return _Trial(ledger, [f"{kind}: {fault}" for fault in faults])


def _decoding_faults(
    written: Source, original: Source, n_bits: int, options: Options
) -> Iterator[str]:
    comparison = Comparison(original)
    try:
        if options.raw:
            decode_raw(written, comparison, n_bits, options)
        elif decode(written, comparison, options.threads).n_bits != n_bits:
            yield "the round trip changed the number of bits"
    except CorruptDataError as error:
        yield f"the round trip failed: {error}"
    else:
        if not comparison.matched():
            yield "the round trip gave other data"


def _excess(ledger: Ledger) -> float:
    assert ledger.ideal_body_bits is not None, "only textbook codes are held to the bound"
    return ledger.body_bits - ledger.ideal_body_bits


def _bound_faults(ledger: Ledger) -> Iterator[str]:
    promised = ledger.one_stream and ledger.n_bits <= _LONGEST_PROMISED
    if promised and not -_TOLERANCE_BITS <= _excess(ledger) <= _BOUND_BITS + _TOLERANCE_BITS:
        yield f"part two is {_excess(ledger):+.2f} bits from the theory, not 0 to {_BOUND_BITS}"


def _verdict(bare: Ledger, files: list[Ledger]) -> list[str]:
    promised = [("raw", bare), *(("categorical", own) for own in files if own.counts is not None)]
    return [
        "",
        "raw is the bare codeword: the two parts, and zeros to fill a byte.",
        *[".2p is a whole file, which also has sizes and a checksum."] * bool(files),
        *(
            f"The {name} part two is {_excess(own):z.2f} bits over its theory; up to 2 is expected."
            for name, own in promised
            if own.one_stream
        ),
        "OK: every round trip gave back the input exactly.",
    ]


@click.command(short_help="Round-trip each FILE; print measured beside theoretical bits.")
@flags.files
@flags.encoder_options
@flags.raw
@flags.digits
@flags.as_json
@click.option("-q", "--quiet", is_flag=True, help="Print failures only.")
def verify(
    files: Sequence[str], options: Options, digits: bool, as_json: bool, quiet: bool
) -> None:
    """Compress each FILE, decompress it and compare; print measured beside theoretical bits.

    Both the bare Bernoulli codeword and the .2p file are tried, and for an input of few distinct
    symbols the categorical code too. None is kept. It fails if a round trip does, or if one of
    those two codes is not within 2 bits above its ideal length.
    """

    def job(name: str, threads: int | None) -> None:
        from twopart.cli.symbols import as_bits, has_few_symbols

        own = replace(options, threads=threads)
        with open_for_study(name, digits=digits) as source:
            with nullcontext(source) if options.raw else as_bits(source) as bits:
                trials = [_round_trip(bits, replace(own, model="bernoulli", raw=True))]
            if not options.raw:
                if options.model != "categorical" and has_few_symbols(source):
                    trials.append(_round_trip(source, Options("categorical", threads=threads)))
                trials.append(_round_trip(source, own))
        bare, *files = (trial.ledger for trial in trials)
        chosen, faults = trials[-1].ledger, [fault for trial in trials for fault in trial.faults]
        if as_json:
            symbols = next((each.as_dict() for each in files if each.counts is not None), None)
            extras = {"bernoulli": bare.as_dict(), "categorical": symbols}
            print_json(name, chosen, False, ok=not faults, faults=faults, **extras)
        elif not quiet:
            columns = {f"raw {model_name(bare)}": bare}
            columns |= {f".2p {model_name(each)}": each for each in files}
            verdict = ["FAILED"] if faults else _verdict(bare, files)
            print_table(name, columns, [*findings(chosen), *verdict])
        if faults:
            raise CommandError("; ".join(faults))

    for_each(files, job, options.threads)
