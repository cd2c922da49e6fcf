"""What compress and decompress share: where an output goes, and when its source is removed."""

import io
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import click

from twopart.cli.failures import CommandError
from twopart.cli.flags import refuse_together
from twopart.cli.names import PIPE, printable, shown
from twopart.cli.reports import print_json
from twopart.cli.sinks import Sink, is_same_file, is_stream, open_sink
from twopart.cli.sources import Source, open_source
from twopart.cli.terminal import sum_up
from twopart.theory.ledger import Ledger

Restores = Callable[[Source, Source], bool]


@dataclass
class Conversion:
    """The flags that place outputs and remove sources, checked against each other."""

    files: Sequence[str]
    output: str | None
    stdout: bool
    force: bool
    remove: bool
    base_name: str | None

    def __post_init__(self) -> None:
        if self.output == "":
            raise click.UsageError("-o needs a path")
        if self.output not in (None, PIPE):
            clashes = {"-c": self.stdout, "several files": len(self.files) > 1}
            refuse_together("-o", "it names one output", clashes)
        if self.stdout:
            self.output = PIPE
        if self.remove and self.output is not None and is_stream(self.output):
            raise click.UsageError("--rm needs a file as output, not a stream")

    def _is_the_base(self, path: str) -> bool:
        return bool(self.base_name and is_same_file(os.stat(self.base_name), path))

    def target(self, name: str, rename: Callable[[str], str]) -> str:
        """The path of the output for the input `name`."""
        return self.output or (PIPE if name == PIPE else rename(name))

    @contextmanager
    def between(
        self, name: str, rename: Callable[[str], str], restores: Restores
    ) -> Iterator[tuple[Source, Sink]]:
        """An input and its output, which is kept only if the input has not changed meanwhile.

        `--rm` then removes the input, if `restores(input, output)` holds on a fresh read of both.
        """
        remove = self.remove and name != PIPE

        def vouch(written: io.BufferedIOBase) -> None:
            with open_source(name) as again:
                if not restores(again, Source(written, target)):
                    raise CommandError(
                        "the output does not match it, as when it has changed during the run; "
                        "it was kept, and nothing was written"
                    )

        with open_source(name) as source:
            target = self.target(name, rename)
            if remove and self._is_the_base(name):
                raise CommandError("is the base, which --rm never removes")
            if self._is_the_base(target):
                raise CommandError("the output would replace the base")
            if remove and not stat.S_ISREG(source.status.st_mode):
                raise CommandError("--rm removes only regular files")
            if remove and not self.force:
                _refuse_special(source)
            if self.output is None and target != PIPE and is_stream(target):
                raise CommandError(f"{target} is not a regular file; -o writes to it")
            check = vouch if remove else None
            with open_sink(target, force=self.force, source=source.status, vouch=check) as sink:
                yield source, sink
                source.require_unchanged()
            if remove:
                source.require_unchanged()
                if not os.path.samestat(os.stat(name), source.status):
                    raise CommandError("was replaced while it was being read, so it was kept")
                os.unlink(name)

    def report(
        self, source: Source, sink: Sink, ledger: Ledger | None, shrinks: bool = False
    ) -> None:
        """Print the ledger as JSON if there is one, or else sum up an output that is a file.

        Where the command `shrinks` its input, the output is also given as a share of it.
        """
        if ledger:
            print_json(source.name, ledger, err=sink.is_stdout)
        elif not sink.is_stdout:
            share = f" ({sink.size / source.position:.2%})" if shrinks and source.position else ""
            sizes = f"{source.position:,} -> {sink.size:,} bytes{share}"
            sum_up(f"{shown(source.name)}: {sizes}, {printable(sink.name)}")


def _refuse_special(source: Source) -> None:
    """An output gets neither its source's other names nor the special bits of its mode."""
    for bit, name in ((stat.S_ISUID, "setuid"), (stat.S_ISGID, "setgid"), (stat.S_ISVTX, "sticky")):
        if source.status.st_mode & bit:
            raise CommandError(f"has the {name} bit set, so --rm skips it; -f forces it")
    if os.path.islink(source.name):
        raise CommandError("is a symbolic link, so --rm skips it; -f forces it")
    if (count := source.status.st_nlink) > 1:
        raise CommandError(f"has {count} hard links, so --rm skips it; -f forces it")


def refuse_lossy_removal(others: dict[str, object]) -> None:
    """`--rm` is for outputs from which the source can be had again."""
    refuse_together("--rm", "the output alone could not restore the source", others)
