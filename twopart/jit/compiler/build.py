"""Builds libraries, compiling only the kernels that have changed. It needs a process of its own."""

import gc
import multiprocessing
import os
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module, metadata
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

from twopart.cores import available_cores
from twopart.jit.compiler import back_end, fingerprint, linker, support, wrapper
from twopart.jit.compiler.store import ROOT, Contents, Store, write_whole
from twopart.jit.compiler.targets import Target
from twopart.jit.kernel import KERNELS, Variant
from twopart.jit.library import SUFFIX, SUPPORT
from twopart.wording import counted

_DECORATOR = re.compile(rb"^@\w*kernel", re.MULTILINE)


class _Unit(NamedTuple):
    """A variant, as it is passed between processes."""

    module: str
    symbol: str
    fingerprint: str
    stem: Path
    """Its files are named after this."""

    @property
    def bitcode(self) -> Path:
        return self.stem.with_suffix(".bc")

    def object_file(self, target: Target) -> Path:
        return self.stem.with_suffix(f".{target.level}.o")


def _imported_variants() -> dict[str, Variant]:
    variants = (variant for kernel in KERNELS.values() for variant in kernel.variants())
    return {variant.symbol: variant for variant in variants}


def _units(store: Store, triple: str) -> list[_Unit]:
    for path in sorted((ROOT / "twopart").rglob("*.py")):
        if _DECORATOR.search(path.read_bytes()):
            import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    tools = [metadata.version(name) for name in ("numba", "llvmlite")]
    units = []
    for symbol, variant in sorted(_imported_variants().items()):
        source = fingerprint.of_variant(variant)
        stem = store.folder / fingerprint.digest(source, tools, store.checks_bounds, triple)
        units.append(_Unit(variant.function.__module__, symbol, source, stem))
    return units


def _start_worker(modules: Sequence[str], units: Sequence[_Unit]) -> None:
    """Fingerprints can be taken only now, before numba's objects replace the stand-ins."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()  # numba keeps nearly all that it makes, so collecting only takes time.
    for module in modules:
        import_module(module)
    variants = _imported_variants()
    if any(fingerprint.of_variant(variants[unit.symbol]) != unit.fingerprint for unit in units):
        raise RuntimeError("the sources changed during the build")


def _lower(units: Sequence[_Unit]) -> Sequence[_Unit]:
    from twopart.jit.compiler import front_end

    for unit in units:
        write_whole(unit.bitcode, front_end.bitcode(_imported_variants()[unit.symbol]))
    return units


def _emit(unit: _Unit, target: Target) -> None:
    code = back_end.object_code(unit.bitcode.read_bytes(), target, {unit.symbol})
    write_whole(unit.object_file(target), code)


def _compile(units: Sequence[_Unit], targets: Sequence[Target], processes: int) -> None:
    """The kernels of a folder share most of what they call, so one process lowers them all."""
    by_folder = defaultdict(list)
    for unit in units:
        if not unit.bitcode.exists():
            by_folder[unit.module.rpartition(".")[0]].append(unit)
    with ProcessPoolExecutor(
        min(processes, len(units) * len(targets)),
        multiprocessing.get_context("spawn"),
        _start_worker,
        (sorted({unit.module for unit in units}), units),
    ) as pool:
        try:
            folders = sorted(by_folder.values(), key=len, reverse=True)
            lowered = [[unit for unit in units if unit.bitcode.exists()]]
            lowering = as_completed([pool.submit(_lower, folder) for folder in folders])
            emitting = [
                pool.submit(_emit, unit, target)
                for batch in chain(lowered, (job.result() for job in lowering))
                for unit in batch
                for target in targets
                if not unit.object_file(target).exists()
            ]
            for job in emitting:
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _library(
    store: Store, name: str, target: Target, text: str, units: Sequence[_Unit]
) -> list[Path]:
    """Link the `units` with the IR in `text`, unless that was done before. Returns its files."""
    compiler = fingerprint.of_compiler()
    objects = [unit.object_file(target) for unit in units]
    key = fingerprint.digest(compiler, target, [path.name for path in objects])
    library = store.folder / f"{name}-{key}{SUFFIX}"
    if not library.exists():
        write_whole(common := library.with_suffix(".o"), back_end.object_code(text, target))
        linker.link([common, *objects], target.triple, library)
        common.unlink()
    fingerprints = {unit.symbol: unit.fingerprint for unit in units} | {SUPPORT: compiler}
    store.publish(name, Contents(library.name, fingerprints))
    return [library, *objects, *(unit.bitcode for unit in units)]


def build(store: Store, libraries: Sequence[str], triple: str, processes: int) -> int:
    """Returns the number of variants that were compiled, for any level."""
    targets = [Target.of(level, triple) for level in libraries if level != SUPPORT]
    units = _units(store, triple) if targets else []
    missing = [
        unit for unit in units if not all(unit.object_file(target).exists() for target in targets)
    ]
    if missing:
        if sys.stderr and sys.stderr.isatty():
            print(f"twopart: compiling {counted(len(missing), 'kernel')}", file=sys.stderr)
        _compile(missing, targets, processes)
    used = _library(store, SUPPORT, Target.of("baseline", triple), support.text(triple), [])
    for target in targets:
        used += _library(store, target.level, target, wrapper.SHARED_CODE, units)
    store.prune(used)
    return len(missing)


def main() -> None:
    """The program that `checkout.rebuild` runs."""
    folder, processes, *libraries = sys.argv[1:]
    store = Store(Path(folder), os.environ["NUMBA_BOUNDSCHECK"] == "1")
    store.folder.mkdir(parents=True, exist_ok=True)
    with (store.folder / "lock").open("w") as lock:
        if sys.platform != "win32":  # It only spares work: every file is written whole.
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        triple = binding.get_process_triple()
        print(build(store, libraries, triple, int(processes) or available_cores()))
