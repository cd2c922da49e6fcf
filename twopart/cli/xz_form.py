"""`twopart` with no command: xz's flags, handed on to the commands."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from twopart import __version__
from twopart.cli import flags
from twopart.cli.compress import compress
from twopart.cli.decompress import decompress
from twopart.cli.examine import test
from twopart.cli.folders import files_under
from twopart.cli.listing import list_sizes
from twopart.cli.terminal import be_terse

_Function = Callable[..., None]
_EFFORTS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 3)
"""For -0 to -9. Both programs' defaults, -6 and effort 2, agree."""
_LEVEL_NAMES = {1: ["--fast"], 9: ["--best"]}
_LEVEL_HELP = {1: "-0 to -3 are effort 1, and -4 to -6 the default.", 9: "-7 to -9 are effort 3."}


def _choice(name: str, value: object, *spellings: str, help: str | None) -> Callable[..., Any]:
    """One of the flags that set `name`. The last one given wins, as in xz."""
    return click.option(*spellings, name, flag_value=value, help=help, hidden=not help)


def _levels(command: _Function) -> _Function:
    for level, effort in reversed(list(enumerate(_EFFORTS))):
        spellings = f"-{level}", *_LEVEL_NAMES.get(level, [])
        _choice("effort", effort, *spellings, help=_LEVEL_HELP.get(level))(command)
    return command


@_choice("mode", "compress", "-z", "--compress", help="Compress, which is the default.")
@_choice("mode", "decompress", "-d", "--decompress", "--uncompress", help="Decompress.")
@_choice("mode", "test", "-t", "--test", help="Check that each FILE.2p is intact.")
@_choice("mode", "list", "-l", "--list", help="List the sizes of each FILE.2p.")
@_choice("fate", "keep", "-k", "--keep", help="Keep each source, which is the default.")
@_choice("fate", "remove", "--rm", help=flags.REMOVE_HELP)
@flags.stdout
@flags.output
@flags.force
@click.option("-r", "--recursive", is_flag=True, help="Take the files in each folder.")
@_levels
@click.option("-e", "--extreme", is_flag=True, help="Effort 3, whatever the level.")
@flags.threads
@flags.base
@flags.max_size
@flags.no_sparse
@_choice("voice", "quiet", "-q", "--quiet", help="Print failures only.")
@_choice("voice", "verbose", "-v", "--verbose", help="Show progress, and a line for each file.")
@click.version_option(__version__, "-V", "--version", message="%(prog)s %(version)s")
def xz_form(
    files: Sequence[str],
    mode: str | None,
    fate: str | None,
    stdout: bool,
    output: str | None,
    force: bool,
    recursive: bool,
    effort: int | None,
    extreme: bool,
    threads: int | None,
    base_name: str | None,
    max_size: int | None,
    no_sparse: bool,
    voice: str | None,
) -> None:
    """Compress bits and arrays with two-part codes, and see where every bit went.

    With no command it takes xz's flags, and compresses each FILE to FILE.2p. Unlike xz it keeps
    FILE. With no FILE, or with -, it reads standard input, and so does a command.
    """
    mode = mode or "compress"
    if mode == "compress" and max_size is not None:
        raise click.UsageError("--max-size is for -d and -t")
    if recursive and files and not (files := list(files_under(files, mode != "compress"))):
        return
    if voice != "verbose":
        be_terse()
    invoke = click.get_current_context().invoke
    reading = {"files": files, "base_name": base_name, "threads": threads}
    placing = {"output": output, "stdout": stdout, "force": force, "remove": fate == "remove"}
    writing = {**reading, **placing, "quiet": voice == "quiet"}
    if mode == "compress":
        invoke(compress, **writing, effort=3 if extreme else effort or 2)
    elif mode == "decompress":
        copy = stdout and force
        invoke(decompress, **writing, max_size=max_size, no_sparse=no_sparse, copy_foreign=copy)
    elif mode == "test":
        invoke(test, **reading, max_size=max_size, quiet=voice != "verbose")
    else:
        list_sizes(files)
