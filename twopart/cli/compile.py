"""`twopart compile`."""

import click

from twopart.cli import flags
from twopart.cli.terminal import note
from twopart.wording import counted


@click.command("compile", short_help="In a checkout, compile the kernels that have changed.")
@flags.threads
@flags.quiet
def compile_kernels(threads: int | None, quiet: bool) -> None:
    """In a checkout, compile the kernels that have changed, for every level of CPU.

    An installed package carries its machine code, so there this does nothing.
    """
    from twopart.jit.levels import built_levels
    from twopart.jit.library import IS_CHECKOUT

    if not IS_CHECKOUT:
        note("nothing to do: this package was installed with its machine code")
        return
    from twopart.jit.compiler.checkout import rebuild

    count = rebuild(built_levels(), processes=threads)
    note(f"compiled {counted(count, 'kernel')}; all are up to date")
