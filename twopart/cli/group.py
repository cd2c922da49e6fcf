"""The `twopart` command, and the list of its subcommands."""

import io
import sys
from functools import partial

import click

from twopart import __version__
from twopart.cli.analyze import analyze
from twopart.cli.compress import compress
from twopart.cli.decompress import decompress
from twopart.cli.examine import info, test
from twopart.cli.failures import attempt
from twopart.cli.sweep import sweep
from twopart.cli.verify import verify


class _Group(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> None:
        """A failure that concerns no one input also ends in one line and status 1."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
        if not attempt(partial(super().invoke, context)):
            sys.exit(1)


@click.group(
    cls=_Group,
    commands=[compress, decompress, verify, test, analyze, info, sweep],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "-V", "--version", message="%(prog)s %(version)s")
def twopart() -> None:
    """Compress bits and arrays with two-part codes, and see where every bit went.

    With no FILE, or with -, a command reads standard input.
    """
