"""The command that runs the suites."""

import argparse
import ast
import os
import platform
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.cpu import LEVEL_OF_CPU, cpu_name
from benchmarks.settings import Settings
from benchmarks.timing import MIB
from twopart.cores import available_cores

# Read, not imported, so that a suite's peers are needed only to run it.
SUITES = {
    path.stem: (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
    for path in sorted(Path(__file__).with_name("suites").glob("[!_]*.py"))
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time twopart and its peers in one run, checking every round trip.",
        epilog="suites:\n" + "\n".join(f"  {name:14}{what}" for name, what in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="+", choices=SUITES, metavar="SUITE")
    add("--corpus", type=Path, metavar="DIR", help="real files; each subfolder is a family")
    add("--picture", type=Path, metavar="FILE", help="for corpus: a .png or .pdf file to draw")
    add("--weights", type=Path, nargs="+", metavar="FILE", help=".safetensors files")
    add("--base", type=Path, metavar="FILE", help="what the first of those was fine-tuned from")
    add("--baseline", default="3bbf3bf", metavar="COMMIT", help="for release (default: 0.1.0)")
    add("--effort", type=int, choices=(1, 2, 3), default=2, help="for corpus, numbers and others")
    add("--repeats", type=int, default=5, metavar="N", help="take the best of N runs (default 5)")
    add("--max-mib", type=int, metavar="N", help="cap the size of large inputs")
    add("--only", default="", metavar="A,B", help="the corpus's families, or a suite's parts")
    add("--cpu", metavar="LEVEL", help="run the kernels at a lower level: baseline or avx2")
    return parser


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    if args.repeats < 1 or (args.max_mib is not None and args.max_mib < 1):
        parser.error("--repeats and --max-mib must be at least 1")
    if args.cpu:
        os.environ["TWOPART_CPU"] = LEVEL_OF_CPU.get(args.cpu, args.cpu)
    print(f"{cpu_name()}; cores in use: {available_cores()}; Python {platform.python_version()}")
    for name in args.suites:
        print(f"\n## {name}: {SUITES[name]}", flush=True)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="twopart-benchmark-") as scratch:
            settings = Settings(
                corpus=args.corpus,
                picture=args.picture,
                weights=args.weights,
                base=args.base,
                baseline=args.baseline,
                effort=args.effort,
                repeats=args.repeats,
                max_size=args.max_mib and args.max_mib * MIB,
                only=tuple(args.only.split(",")) if args.only else (),
                scratch=Path(scratch),
            )
            import_module(f"benchmarks.suites.{name}").run(settings)
        print(f"\n({name} took {time.perf_counter() - start:.0f} s)")


if __name__ == "__main__":
    main()
