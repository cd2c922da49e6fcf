"""Any folder of files (--corpus): size and speed beside the peers, and a picture (--picture).

Each subfolder is a family. Every file meets the general compressors, and a .pbm or .npy file also
its specialists. twopart is given the file's bytes and nothing else. Parts: the families.
"""

from dataclasses import dataclass

import twopart
from benchmarks import peers, picture, specialists
from benchmarks.goals import Goal, print_goals
from benchmarks.race import Result, framed, race_each, require, round_trip
from benchmarks.settings import Settings
from benchmarks.timing import geomean, print_table

_OURS, _BEST, _XZ, _GZIP = "twopart", "best peer", "xz -6", "gzip -9"

# The goals for the families of the public corpus.
_OVER_BEST = {"bilevel": 0.88, "bitmaps": 0.96, "arrays": 0.92, "latent": 0.90}
_OVER_BEST_AT_EFFORT_3 = _OVER_BEST | {"bilevel": 0.82}
_OVER_XZ = {"general": 0.92, "sequences": 1.0}
_SPEEDS = (
    (tuple(_OVER_BEST), "compress", _XZ, 2),
    (tuple(_OVER_BEST), "decompress", _XZ, 1),
    (("bilevel",), "decompress", "JBIG", 2),
    (("general",), "compress", _XZ, 1),
    (("general",), "decompress", "bzip2", 1),
)


@dataclass(frozen=True)
class _File:
    name: str
    ledger: "twopart.Ledger"
    bernoulli_size: int
    results: dict[str, Result]

    @property
    def best_peer(self) -> str:
        others = (name for name in self.results if name != _OURS)
        return min(others, key=lambda name: self.results[name].size)

    def size_over(self, peer: str) -> float:
        if peer == "bernoulli":
            return self.results[_OURS].size / self.bernoulli_size
        return (
            self.results[_OURS].size / self.results[self.best_peer if peer == _BEST else peer].size
        )

    @property
    def body_excess(self) -> float:
        """The percentage by which the body, less 16 bytes, is longer than its ideal."""
        if (ideal := self.ledger.ideal_body_bits) is None:
            return 0.0  # LZMA has none.
        return 100 * max(self.ledger.body_bits - 128 - ideal, 0) / max(ideal, 1)


def _measure(name: str, settings: Settings) -> _File:
    with settings.in_corpus(name).open("rb") as file:
        data = file.read(settings.max_size)
    general = {_OURS: framed(effort=settings.effort), **peers.general()}
    entries = {codec: (own, data) for codec, own in general.items()} | specialists.for_file(data)
    results = race_each(entries, settings.repeats, budget=0.15)
    ledger = twopart.analyze(data, effort=settings.effort)
    require(ledger.total_bits == 8 * results[_OURS].size, f"the ledger of {name} does not add up")
    return _File(name, ledger, len(round_trip(name, framed(model="bernoulli"), data)), results)


def _size(files: list[_File], peer: str) -> float:
    return geomean(file.size_over(peer) for file in files)


def _speed(files: list[_File], codec: str, direction: str) -> float:
    return geomean(getattr(file.results[codec], direction) for file in files)


def _lead(files: list[_File], peer: str, direction: str) -> float:
    return _speed(files, _OURS, direction) / _speed(files, peer, direction)


def _figures(files: list[_File]) -> list[float]:
    figures = [_size(files, _BEST), _size(files, _XZ)]
    for direction in ("compress", "decompress"):
        figures += [_speed(files, _OURS, direction), _lead(files, _XZ, direction)]
    return figures


def _points(files: list[_File]) -> dict[str, picture.Point]:
    """For the codecs that took every one of the files."""
    return {
        codec: picture.Point(
            geomean(file.results[codec].percent for file in files),
            _speed(files, codec, "compress"),
            _speed(files, codec, "decompress"),
        )
        for codec in files[0].results
        if all(codec in file.results for file in files)
    }


def _print_tables(families: dict[str, list[_File]], files: list[_File]) -> None:
    print("\nSmaller sizes and higher speeds are better. Speeds are in MB/s, on one thread.")
    header = "size / best peer", "size / xz -6", "compress", "× xz -6", "decompress", "× xz"
    print_table(
        "twopart on each file",
        ("file", "model", "bytes", "best peer", *header),
        [
            (
                *(file.name, "+".join([*file.ledger.transforms, file.ledger.model])),
                *(file.results[_OURS].size, file.best_peer, *_figures([file])),
            )
            for file in files
        ],
    )
    print_table(
        "Each codec on each family, geometric means",
        ("family", "codec", "% of the original", "compress", "decompress"),
        [
            (family, codec, *point)
            for family, own in families.items()
            for codec, point in _points(own).items()
        ],
    )
    print_table(
        "twopart on each family, geometric means",
        ("family", "files", *header),
        [(family, len(own), *_figures(own)) for family, own in [*families.items(), ("all", files)]],
    )


def _size_goals(families: dict[str, list[_File]], files: list[_File], effort: int) -> list[Goal]:
    over_best = _OVER_BEST_AT_EFFORT_3 if effort == 3 else _OVER_BEST
    goals = [
        Goal(f"{family}: size / {peer}", _size(families[family], peer), "≤", bound)
        for peer, bounds in ((_BEST, over_best), (_XZ, _OVER_XZ))
        for family, bound in bounds.items()
        if family in families
    ]
    for peer, bound in ((_GZIP, 1), (_XZ, 1.3), ("bernoulli", 1)):
        ratio, name = max((file.size_over(peer), file.name) for file in files)
        goals.append(Goal(f"worst size / {peer}: {name}", ratio, "≤", bound))
    excess, name = max((file.body_excess, file.name) for file in files)
    return [*goals, Goal(f"worst % of body over ideal + 16 bytes: {name}", excess, "≤", 1)]


def _speed_goals(families: dict[str, list[_File]]) -> list[Goal]:
    goals = []
    for wanted, direction, peer, bound in _SPEEDS:
        names = [family for family in wanted if family in families]
        files = [file for family in names for file in families[family] if peer in file.results]
        if files:
            what = f"{', '.join(names)}: {direction} × {peer}"
            goals.append(Goal(what, _lead(files, peer, direction), "≥", bound))
    return goals


def run(settings: Settings) -> None:
    families = {
        family: [_measure(name, settings) for name in names]
        for family, names in settings.families().items()
    }
    files = [file for members in families.values() for file in members]
    _print_tables(families, files)
    print_goals(_size_goals(families, files, settings.effort) + _speed_goals(families))
    if settings.picture:
        picture.draw({family: _points(own) for family, own in families.items()}, settings.picture)
