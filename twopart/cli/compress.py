"""`twopart compress`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import click

from twopart.cli import flags
from twopart.cli.batch import for_each
from twopart.cli.comparison import decodes_to
from twopart.cli.conversion import Conversion, refuse_lossy_removal
from twopart.cli.failures import CommandError
from twopart.cli.names import PIPE, RAW_SUFFIX, SUFFIX, is_named_as_compressed, shell_word
from twopart.cli.passes import encode, measure
from twopart.cli.sinks import Sink
from twopart.cli.sources import Source, open_base, prepared
from twopart.options import Options
from twopart.theory.ledger import Ledger


@click.command(short_help="Compress each FILE to FILE.2p.")
@flags.files
@flags.output
@flags.stdout
@flags.force
@flags.remove
@flags.base
@flags.encoder_options
@flags.raw
@flags.digits
@flags.as_json
@flags.quiet
def compress(
    files: Sequence[str],
    output: str | None,
    stdout: bool,
    force: bool,
    remove: bool,
    base_name: str | None,
    options: Options,
    digits: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Compress each FILE to FILE.2p, or standard input to standard output.

    --bins, --quantizer and --raw each imply --model bernoulli, though --model categorical takes
    the first two as well. --raw writes FILE.2praw and prints the command that decodes it.
    """
    conversion = Conversion(files, output, stdout, force, remove, base_name)
    if remove:
        refuse_lossy_removal({"--raw": options.raw, "--digits": digits})
    if options.raw and conversion.output and len(files) > 1:
        raise click.UsageError("--raw codewords cannot share an output: nothing marks their ends")
    if options.raw:
        flags.refuse_together("--raw", "it has no header", {"--base": base_name})
    suffix, base = RAW_SUFFIX if options.raw else SUFFIX, open_base(base_name)

    def rename(name: str) -> str:
        if is_named_as_compressed(name, suffix) and not force:
            raise CommandError(f"already ends in {suffix}, so it is skipped; -f forces it")
        return name + suffix

    def restores(original: Source, compressed: Source, threads: int | None) -> bool:
        # Reopen the base too: a later decompress will read whatever is at that path now.
        return decodes_to(compressed, original, threads, open_base(base_name))

    def job(name: str, threads: int | None) -> None:
        check = partial(restores, threads=threads)
        with conversion.between(name, rename, check) as (given, sink):
            if sink.isatty() and not force:
                raise CommandError("compressed data is not written to a terminal; -f forces it")
            with prepared(given, digits=digits, rewindable=options.raw) as source:
                ledger = (measure if as_json or options.raw else encode)(
                    source, sink, replace(options, threads=threads), base
                )
        conversion.report(given, sink, ledger if as_json else None, shrinks=True)
        if options.raw and ledger and not as_json:
            # Even if quiet: without N the codeword is lost.
            click.echo(f"decode with: {_decoding_command(sink, ledger, digits)}", err=True)

    for_each(files, job, options.threads)


def _decoding_command(sink: Sink, ledger: Ledger, digits: bool) -> str:
    words = [f"twopart decompress --raw --bits {ledger.n_bits}"]
    words += [f"--bins {ledger.bins} --quantizer {ledger.quantizer}"]
    if digits:
        words += ["--digits"]
    if not sink.is_stdout and not sink.name.endswith(RAW_SUFFIX):
        words += ["-o", shell_word(f"{sink.name}.out")]
    return " ".join([*words, shell_word(PIPE if sink.is_stdout else sink.name)])
