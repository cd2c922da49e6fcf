"""The exact one-stream coder against constriction's range coder.

Parts: speed, exact (one stream of more than 2³² bits, within 2 bits of its ideal length).
"""

import twopart
from benchmarks import peers
from benchmarks.goals import Goal, print_goals
from benchmarks.inputs import THETAS, biased_bits, size_name
from benchmarks.race import Codec, framed, race, raw, require, round_trip
from benchmarks.settings import Settings
from benchmarks.timing import MIB, print_table


def _against_constriction(how: str, codec: Codec, n_bytes: int, repeats: int) -> list[Goal]:
    rows, compress, decompress = [], [], []
    for theta in THETAS:
        codecs = {"twopart": codec, "constriction": peers.range_coder()}
        ours, peer = race(biased_bits(n_bytes, theta), codecs, repeats).values()
        compress.append(ours.compress / peer.compress)
        decompress.append(ours.decompress / peer.decompress)
        rows.append(
            (
                *(str(theta), ours.size, peer.size),
                *(ours.compress, peer.compress, compress[-1]),
                *(ours.decompress, peer.decompress, decompress[-1]),
            )
        )
    print_table(
        f"{size_name(n_bytes)} of independent bits, {how}, one thread; the peer is constriction",
        ("θ", "bytes", "peer", "compress MB/s", "peer", "×", "decompress MB/s", "peer", "×"),
        rows,
    )
    return [
        Goal(f"{how}: compress × constriction, worst θ", min(compress), "≥", 2),
        Goal(f"{how}: decompress × constriction, worst θ", min(decompress), "≥", 2),
    ]


def _speed(settings: Settings) -> list[Goal]:
    n_bytes = settings.capped(8 * MIB)
    return [
        *_against_constriction("raw", raw(n_bytes), n_bytes, settings.repeats),
        # The largest framed input that is always one stream. Its runs are short, so take more.
        *_against_constriction("framed", framed(model="bernoulli"), MIB, 4 * settings.repeats),
    ]


def _exact(settings: Settings) -> list[Goal]:
    data = biased_bits(settings.capped(513 * MIB), 0.1)
    size = len(round_trip("twopart", raw(len(data)), data))
    ledger = twopart.analyze(data, raw=True)
    padding = 8 * size - ledger.header_bits - ledger.body_bits
    require(0 <= padding < 8, "the ledger does not describe the codeword")
    excess = ledger.body_bits - ledger.ideal_body_bits
    print_table(
        "One stream at θ = 0.1, decoded and compared",
        ("N", "N / 2³²", "header bits", "body bits", "ideal body bits"),
        [
            (
                *(ledger.n_bits, ledger.n_bits / 2**32, ledger.header_bits),
                *(ledger.body_bits, f"{ledger.ideal_body_bits:,.2f}"),
            )
        ],
    )
    what = f"body − ideal on {size_name(len(data))}, bits"
    return [Goal(what, excess, "≥", -0.01), Goal(what, excess, "≤", 2.01)]


def run(settings: Settings) -> None:
    print_goals(settings.run_parts(speed=_speed, exact=_exact))
