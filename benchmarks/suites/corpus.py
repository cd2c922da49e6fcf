"""Real files (--corpus): size against the best everyday tool, speed against xz, JBIG and bzip2.

DIR/peer-sizes.tsv lists the files as FAMILY/NAME, with their size (`bytes`) and what the peers make
of them (`best_everyday`, `gzip` at -9, `xz` at -9). Parts: the families.
"""

from dataclasses import dataclass

import twopart
from benchmarks import peers, system_peers
from benchmarks.goals import Goal, print_goals
from benchmarks.race import Codec, Result, framed, race, require, round_trip
from benchmarks.settings import Settings
from benchmarks.timing import Cell, geomean, print_table

_COLUMNS = ("best_everyday", "gzip", "xz")
_OVER_BEST = {"bilevel": 0.88, "bitmaps": 0.96, "arrays": 0.92, "latent": 0.90}
_OVER_BEST_AT_EFFORT_3 = _OVER_BEST | {"bilevel": 0.82}
_OVER_XZ = {"general": 0.92, "sequences": 1.0}


@dataclass(frozen=True)
class _File:
    name: str
    ledger: "twopart.Ledger"
    size_over: dict[str, float]
    results: dict[str, Result]

    @property
    def body_excess(self) -> float:
        """The percentage by which the body, less 16 bytes, is longer than its ideal."""
        ideal = self.ledger.ideal_body_bits
        return 100 * max(self.ledger.body_bits - 128 - ideal, 0) / max(ideal, 1)


def _specialists(family: str) -> dict[str, Codec | None]:
    if family == "bilevel":
        return {"JBIG": system_peers.jbig()}
    return {"bzip2": peers.BZIP2} if family in _OVER_XZ else {}


def _measure(family: str, listed: dict[str, str], settings: Settings) -> _File:
    name = listed["file"]
    data = settings.in_corpus(name).read_bytes()
    require(len(data) == int(listed["bytes"]), f"{name} is not the file that the peers were given")
    codecs = {"twopart": framed(effort=settings.effort), "xz -6": peers.xz(6)}
    results = race(data, codecs | _specialists(family), settings.repeats, budget=0.3)
    size = results["twopart"].size
    ledger = twopart.analyze(data, effort=settings.effort)
    require(ledger.total_bits == 8 * size, f"the ledger of {name} does not add up")
    others = {column: int(listed[column]) for column in _COLUMNS}
    others["bernoulli"] = len(round_trip(name, framed(model="bernoulli"), data))
    return _File(name, ledger, {key: size / n for key, n in others.items()}, results)


def _size(files: list[_File], other: str) -> float:
    return geomean(file.size_over[other] for file in files)


def _speed(files: list[_File], codec: str, direction: str) -> float:
    return geomean(getattr(file.results[codec], direction) for file in files)


def _lead(files: list[_File], peer: str, direction: str) -> float:
    return _speed(files, "twopart", direction) / _speed(files, peer, direction)


def _print_files(files: list[_File]) -> None:
    rows = []
    for file in files:
        ledger, ours = file.ledger, file.results["twopart"]
        rows.append(
            (
                *(file.name, "+".join([*ledger.transforms, ledger.model]), ours.size),
                *file.size_over.values(),
                ledger.body_bits / ledger.ideal_body_bits if ledger.ideal_body_bits else None,
                *(ours.compress, _lead([file], "xz -6", "compress")),
                *(ours.decompress, _lead([file], "xz -6", "decompress")),
            )
        )
    sizes = ("bytes", "/best", "/gzip", "/xz", "/bernoulli", "body/ideal")
    speeds = ("compress", "× xz -6", "decompress", "× xz")
    print_table("Each file; speeds in MB/s, one thread", ("file", "model", *sizes, *speeds), rows)


def _print_families(families: dict[str, list[_File]]) -> None:
    print_table(
        "twopart's size over the peers', geometric mean",
        ("family", "files", *_COLUMNS),
        [
            (family, len(files), *(_size(files, column) for column in _COLUMNS))
            for family, files in families.items()
        ],
    )
    rows: list[list[Cell]] = []
    for family, files in families.items():
        for codec in files[0].results:
            rows.append([family, codec])
            for direction in ("compress", "decompress"):
                rows[-1] += [_speed(files, codec, direction), _lead(files, codec, direction)]
    print_table(
        "MB/s on one thread, search included, geometric mean",
        ("family", "codec", "compress", "twopart ×", "decompress", "twopart ×"),
        rows,
    )


def _size_goals(families: dict[str, list[_File]], files: list[_File], effort: int) -> list[Goal]:
    over_best = _OVER_BEST_AT_EFFORT_3 if effort == 3 else _OVER_BEST
    goals = [
        Goal(f"{family}: size / {column}", _size(families[family], column), "≤", bound)
        for column, bounds in (("best_everyday", over_best), ("xz", _OVER_XZ))
        for family, bound in bounds.items()
        if family in families
    ]
    for other, bound in (("gzip", 1), ("xz", 1.3), ("bernoulli", 1)):
        ratio, name = max((file.size_over[other], file.name) for file in files)
        goals.append(Goal(f"worst size / {other}: {name}", ratio, "≤", bound))
    excess, name = max((file.body_excess, file.name) for file in files)
    return [*goals, Goal(f"worst % of body over ideal + 16 bytes: {name}", excess, "≤", 1)]


def _speed_goals(families: dict[str, list[_File]]) -> list[Goal]:
    goals = []
    for wanted, direction, peer, bound in (
        (tuple(_OVER_BEST), "compress", "xz -6", 2),
        (tuple(_OVER_BEST), "decompress", "xz -6", 1),
        (("bilevel",), "decompress", "JBIG", 2),
        (("general",), "compress", "xz -6", 1),
        (("general",), "decompress", "bzip2", 1),
    ):
        names = [family for family in wanted if family in families]
        files = [file for family in names for file in families[family] if peer in file.results]
        if files:
            what = f"{', '.join(names)}: {direction} × {peer}"
            goals.append(Goal(what, _lead(files, peer, direction), "≥", bound))
    return goals


def run(settings: Settings) -> None:
    families = {
        family: [_measure(family, row, settings) for row in rows]
        for family, rows in settings.families("peer-sizes.tsv").items()
    }
    files = [file for members in families.values() for file in members]
    _print_files(files)
    _print_families(families)
    print_goals(_size_goals(families, files, settings.effort) + _speed_goals(families))
