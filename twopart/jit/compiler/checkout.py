"""Keeps a checkout's machine code in step with its sources. It imports neither numba nor LLVM."""

import os
import sys
from collections.abc import Sequence

from twopart.errors import MachineCodeError
from twopart.jit.compiler import fingerprint
from twopart.jit.compiler.store import ROOT, Contents, Store
from twopart.jit.kernel import Variant
from twopart.jit.library import SUPPORT

STORE = Store(checks_bounds=os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0"))
_known: dict[str, Contents | None] = {}


def rebuild(libraries: Sequence[str], store: Store = STORE, processes: int | None = None) -> int:
    """Bring these libraries up to date, and return the number of kernels that had to be compiled.

    Another process does it, which imports the sources as they are now, and has none of the user's
    settings for numba.
    """
    import subprocess

    environment = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
    environment["NUMBA_BOUNDSCHECK"] = str(int(store.checks_bounds))
    program = (
        f"import sys; sys.path[:] = {[str(ROOT), *map(str, sys.path)]!a}; "
        "from twopart.jit.compiler.build import main; main()"
    )
    command = [sys.executable, "-c", program, str(store.folder), str(processes or 0), *libraries]
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    if done.returncode:
        raise MachineCodeError(
            "the kernels could not be built, for the reason printed above. In a checkout, building "
            "needs the extra `dev`"
        )
    return int(done.stdout.split()[-1])


def fresh_library(name: str, variant: Variant | None) -> str:
    """The path of a library that has `variant` as this process has imported it."""
    symbol = variant.symbol if variant else SUPPORT
    wanted = fingerprint.of_variant(variant) if variant else fingerprint.of_compiler()

    def path_in(contents: Contents | None) -> str | None:
        _known[name] = contents
        if contents and contents.fingerprints.get(symbol) == wanted:
            return str(STORE.folder / contents.file_name)
        return None

    if path := path_in(_known.get(name)) or path_in(STORE.contents(name)):
        return path
    rebuild([name])
    if path := path_in(STORE.contents(name)):
        return path
    raise MachineCodeError(
        f"the source of {symbol} is not what this process has imported; start Python again"
    )
