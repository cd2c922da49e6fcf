"""`twopart sweep`: the theory's curves, with the real encoder's marks on them."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from twopart.cli import flags, plots
from twopart.cli.batch import for_each
from twopart.cli.failures import CommandError
from twopart.cli.names import shown
from twopart.cli.passes import measure
from twopart.cli.sinks import Discard
from twopart.cli.sources import Source, open_for_study
from twopart.options import MAX_FRAME_SIZE, MAX_SWEPT_BINS, MAX_SWEPT_BITS, Options
from twopart.theory.ledger import Ledger
from twopart.theory.quantizers import Quantizer

if TYPE_CHECKING:
    from twopart.study.calls import Sweep

_PANELS = "parts", "bins", "theta", "length", "best-bins"


def _print_csv(records: Sequence[dict[str, object]]) -> None:
    import csv

    writer = csv.DictWriter(sys.stdout, records[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)


def _print(result: "Sweep", name: str | None, as_csv: bool, as_json: bool) -> None:
    from twopart.study.coin import growth

    if as_csv:
        _print_csv(result.records())
    elif not as_json:
        print(result)
    elif result.model == "markov":
        print(json.dumps({"chains": result.records()}))
    else:
        fits = list(map(asdict, growth(result.points))) if result.model == "bernoulli" else []
        print(json.dumps({"file": name, "points": result.records(), "growth": fits}))


def _sweep_file(source: Source, model: str) -> "Sweep":
    """The Bernoulli sweep streams the file, which may so be larger than memory."""
    from twopart.cli.symbols import as_bits
    from twopart.study import calls, coin

    def encode(quantizer: Quantizer) -> Ledger:
        bits.seek(0)
        options = Options(bins=quantizer.bins, quantizer=quantizer.name, raw=True)
        return measure(bits, Discard(), options)

    if model == "bernoulli":
        with as_bits(source) as bits:
            n_bits = 8 * bits.seek(0, os.SEEK_END) if bits.n_bits is None else bits.n_bits
            return calls.Sweep(model, coin.sweep_data(n_bits, encode))
    if source.seek(0, os.SEEK_END) > MAX_FRAME_SIZE:
        raise CommandError(f"--categorical sweeps a file of at most {MAX_FRAME_SIZE >> 20} MiB")
    source.seek(0)
    return calls.sweep(source.read(), model=model)


@click.command(short_help="Redundancy against K, the rate of ones, and N.")
@click.argument("file", required=False, type=flags.PATH)
@click.option(
    "--bits",
    "n_bits",
    type=click.IntRange(1, MAX_SWEPT_BITS),
    metavar="N",
    help="Length of the seeded strings.  [default: 1000000]",
)
@click.option(
    "--theta", type=float, metavar="P", help="Their rate of ones, where fixed.  [default: 0.3]"
)
@click.option(
    "--bins",
    type=click.IntRange(1, MAX_SWEPT_BINS),
    metavar="K",
    help="Bins, where fixed.  [default: near sqrt(N)]",
)
@click.option("--seed", type=click.IntRange(0), metavar="S", help="Another set of strings.")
@click.option("--categorical", is_flag=True, help="Sweep N for alphabets of A symbols instead.")
@click.option("--markov", is_flag=True, help="Sweep the order of Markov sources instead.")
@flags.digits
@click.option("--csv", "as_csv", is_flag=True, help="Print every point as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print every point in one JSON object.")
@plots.option
@plots.panel_option(*_PANELS)
@flags.force
@flags.quiet
def sweep(
    file: str | None,
    n_bits: int | None,
    theta: float | None,
    bins: int | None,
    seed: int | None,
    categorical: bool,
    markov: bool,
    digits: bool,
    as_csv: bool,
    as_json: bool,
    plot: str | None,
    panel: str | None,
    force: bool,
    quiet: bool,
) -> None:
    """Show the redundancy of the Bernoulli code: by formula, and as really written.

    With no FILE, sweep K, the rate of ones and N on seeded strings. With a FILE, or - for
    standard input, sweep K on its bits, beside the average over all rates.

    Redundancy is the bits that a code takes above the data's entropy. The output explains each
    column.
    """
    if as_csv:
        flags.refuse_together("--csv", "each is the whole output", {"--json": as_json})
    values = {"--bits": n_bits, "--theta": theta, "--bins": bins}
    coin = {flag: value is not None for flag, value in values.items()}
    plots.require_plot(panel, plot)
    model = "markov" if markov else "categorical" if categorical else "bernoulli"
    if markov:
        flags.refuse_together(
            "--markov", "that is for another code", {"FILE": file, "--categorical": categorical}
        )
    if model != "bernoulli":
        flags.refuse_together(
            f"--{model}", "that is for the Bernoulli code", coin | {"--digits": digits}
        )
    if file is not None:
        seeded = coin | {"--seed": seed is not None}
        flags.refuse_together("FILE", "that is for the seeded strings", seeded)
    elif digits:
        raise click.UsageError("--digits needs a FILE, or - for standard input")
    drawn = ("length",) if model != "bernoulli" else _PANELS if file is None else _PANELS[:2]
    if panel and panel not in drawn:
        raise click.BadParameter(f"this sweep has only {', '.join(drawn)}", param_hint="--panel")
    if theta is not None and not 0 <= theta <= 1:
        raise click.BadParameter(f"{theta} is not from 0 to 1", param_hint="--theta")

    def job(name: str | None) -> None:
        from twopart.study import calls

        with ExitStack() as stack:
            source = (
                None if name is None else stack.enter_context(open_for_study(name, digits=digits))
            )
            status = source.status if source else None
            save = stack.enter_context(plots.picture_file(plot, force, status)) if plot else None
            if source:
                result = replace(_sweep_file(source, model), name=shown(source.name))
            else:
                result = calls.sweep(model=model, n_bits=n_bits, theta=theta, bins=bins, seed=seed)
            if save:
                save(result.plot(panel))
        _print(result, name, as_csv, as_json)

    if file is None:
        job(None)
    else:
        for_each([file], lambda name, _: job(name))
