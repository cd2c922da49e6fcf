"""A language model's bf16 weights (--weights) against zstd -3.

The goals are set for model.safetensors of HuggingFaceTB/SmolLM2-135M-Instruct.
"""

from benchmarks import peers
from benchmarks.goals import Goal, print_goals
from benchmarks.race import framed, race
from benchmarks.settings import Settings
from benchmarks.timing import print_table


def run(settings: Settings) -> None:
    if settings.weights is None:
        raise SystemExit("this suite needs --weights FILE")
    data = settings.weights.read_bytes()
    codecs = {"twopart": framed(effort=settings.effort), "zstd -3": peers.zstd(3)}
    results = race(data, codecs, settings.repeats, budget=5)
    percent = {name: 100 * result.size / len(data) for name, result in results.items()}
    print_table(
        f"{len(data):,} bytes; speeds in MB/s, one thread",
        ("codec", "bytes", "% of the file", "compress", "decompress", "round trip"),
        [
            (name, r.size, f"{percent[name]:.2f}", r.compress, r.decompress, r.round_trip)
            for name, r in results.items()
        ],
    )
    lead = results["twopart"].round_trip / results["zstd -3"].round_trip
    print_goals(
        [
            Goal("% of the file", percent["twopart"], "≤", 66.5),
            Goal("round trip × zstd -3", lead, "≥", 1),
        ]
    )
