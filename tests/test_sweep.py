"""The formulas of redundancy, `twopart sweep`, and the pictures."""

import csv
import math
import sys
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

import twopart
from twopart.study.markov import ORDER_BITS, markov_string, textbook_code
from twopart.study.sweep import curve, growth, sweep_strings
from twopart.theory import redundancy
from twopart.theory.lengths import entropy_bits
from twopart.theory.quantizers import QUANTIZERS, Quantizer, default_bins, header_bits


@pytest.mark.parametrize("name", QUANTIZERS)
@pytest.mark.parametrize(
    ("n_bits", "bins"), [(1, 1), (1, 5), (12, 6), (100, 7), (100, 300), (1000, 50), (2400, 48)]
)
def test_average_and_worst_are_those_of_every_count(n_bits, bins, name):
    quantizer = Quantizer(name, bins)
    each = [redundancy.two_part(ones, n_bits, quantizer) for ones in range(n_bits + 1)]
    assert redundancy.average(n_bits, quantizer) == pytest.approx(np.mean(each))
    assert redundancy.worst(n_bits, quantizer) == pytest.approx(max(each))


@pytest.mark.parametrize("name", QUANTIZERS)
@pytest.mark.parametrize("n_bits", [1, 100, 5000, 100_000])
def test_the_search_finds_the_best_bins(n_bits, name):
    tried = range(1, 4 * math.isqrt(n_bits))
    best = min(tried, key=lambda bins: redundancy.average(n_bits, Quantizer(name, bins)))
    assert redundancy.best_bins(n_bits, name) == best


@pytest.mark.parametrize("n", [1, 2, 30, 500])
def test_the_floor_is_shtarkovs_sum(n):
    total = sum(math.comb(n, k) * k**k * (n - k) ** (n - k) for k in range(n + 1))
    assert redundancy.floor(n) == pytest.approx(math.log2(Fraction(total, n**n)))


def test_bits_back_is_a_complete_code():
    n = 40
    lengths = [redundancy.bits_back(k, n) + entropy_bits(k, n) for k in range(n + 1)]
    assert sum(math.comb(n, k) / 2**bits for k, bits in enumerate(lengths)) == pytest.approx(1)


def test_known_figures():
    assert redundancy.two_part(200, 1000, Quantizer("uniform", 50)) == pytest.approx(6.08, abs=5e-3)
    assert redundancy.worst(10**6, Quantizer("jeffreys", 2048)) == pytest.approx(11.43, abs=5e-3)
    assert redundancy.worst(10**6, Quantizer("uniform", 1024)) == pytest.approx(714.6, abs=0.05)
    assert redundancy.floor(10**6) == pytest.approx(10.29, abs=5e-3)


@pytest.fixture(scope="module")
def points():
    return sweep_strings(10**6, 0.3, None, 0)


def test_the_marks_lie_on_the_curves(points):
    marks = [point for point in points if point.measured_bits is not None]
    assert {point.against for point in marks} == {"bins", "theta_hat", "n_bits"}
    for point in marks:
        rounding = math.ceil(math.log2(point.bins)) - math.log2(point.bins)
        assert -0.01 <= point.measured_bits - point.formula_bits - rounding <= 2.01
        assert point.bits_back_measured_bits == pytest.approx(point.bits_back_bits, abs=1.5)
        assert point.floor_bits < point.worst_bits


def test_bins_grow_as_the_root_and_redundancy_as_half_the_log(points):
    uniform, jeffreys = growth(points)
    assert uniform.bins_exponent == pytest.approx(0.54, abs=0.005)
    assert jeffreys.bins_exponent == pytest.approx(0.49, abs=0.005)
    assert jeffreys.redundancy_slope == pytest.approx(0.5, abs=0.005)
    assert uniform.redundancy_slope == pytest.approx(0.5, abs=0.04)
    longest = curve(points, "n_bits", "jeffreys")[-1]
    assert longest.bins == pytest.approx(math.pi * math.sqrt(longest.n_bits / 12), rel=0.01)


def test_markov_sources_cost_half_a_log_a_parameter(cli):
    (report,) = cli("sweep", "--markov", "--json").objects
    assert len(report["chains"]) == 15
    for chain in report["chains"]:
        assert chain["chosen_order"] == chain["order"]
        excess = chain["measured_bits"] - chain["formula_bits"]
        assert abs(excess - ORDER_BITS) <= 2 + 2 * chain["parameters"]
        order = {0: "independent bits", 1: "from the bit before"}.get(chain["order"])
        assert (order or f"from the {chain['order']} bits before") in chain["auto_found"]


def test_the_markov_table(cli):
    lines = cli("sweep", "--markov", "--seed", 1).text.splitlines()
    assert lines[-1].split()[:5] == ["4", "16", "1,000,000", "|", "159.45"]
    assert lines[-1].endswith("in 16 contexts")


def test_the_textbook_markov_code_decodes():
    bits = markov_string(2, 3000, np.random.default_rng(0))
    code, length = textbook_code(bits, 2)
    decoder = twopart.arithmetic.Decoder(code)

    def number(width):
        return int("".join(str(decoder.take(0.5)) for _ in range(width)), 2)

    order = number(ORDER_BITS)
    quantizer = Quantizer("jeffreys", default_bins(3000 >> order))
    levels = [quantizer.level(number(header_bits(quantizer.bins)) + 1) for _ in range(1 << order)]
    context = 0
    for bit in bits:
        assert decoder.take(float(levels[context])) == bit
        context = (2 * context + int(bit)) % len(levels)
    assert decoder.finish() == length


def test_the_default_table_and_picture(cli, folder):
    lines = cli("sweep", "--plot", "sweep.png").text.splitlines()
    assert next(line for line in lines if line.startswith(" 2,048")).endswith("11.43")
    assert any("floor 10.29" in line for line in lines)
    assert "jeffreys: the best K grows as N^0.49" in lines[-1]
    assert (folder / "sweep.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("n_bits", "theta"), [(1, 1), (999, 0)])
def test_tiny_and_constant_strings(cli, n_bits, theta):
    (report,) = cli("sweep", "--bits", n_bits, "--theta", theta, "--bins", 3, "--json").objects
    by_theta = [point for point in report["points"] if point["against"] == "theta_hat"]
    assert {(point["n_bits"], point["bins"]) for point in by_theta} == {(n_bits, 3)}
    assert report["points"][0]["theta_hat"] == theta
    assert len(report["growth"]) == 2


def test_a_files_marks_are_its_own_codewords(cli, folder):
    (report,) = cli("sweep", "coin.bits", "--json").objects
    data = (folder / "coin.bits").read_bytes()
    marks = [point for point in report["points"] if point["measured_bits"] is not None]
    assert len(marks) == 18
    for point in marks:
        code = twopart.compress(data, bins=point["bins"], quantizer=point["quantizer"], raw=True)
        written = round(point["measured_bits"] + entropy_bits(200, 1000))
        assert len(code) == (written + 7) // 8
    rows = csv.DictReader(cli("sweep", "coin.bits", "--csv").text.splitlines())
    assert [float(row["average_bits"]) for row in rows] == [
        point["average_bits"] for point in report["points"]
    ]
    assert cli("sweep", "coin.txt", "--digits", "--json").objects[0]["points"] == report["points"]


def test_a_file_past_the_limit_is_refused_unread(cli, folder):
    with open(folder / "hole", "wb") as file:
        file.truncate((8 << 30) + 1)
    assert cli("sweep", "hole", status=1).failed_with("at most")


def test_a_pipe_is_swept(piped, folder):
    result = piped("sweep", "-", data=(folder / "coin.bits").read_bytes())
    assert "stdin: N = 1,000, θ̂ = 0.2" in result.text


@pytest.mark.parametrize("command", ["sweep", "analyze"])
def test_a_name_in_a_picture_stays_text(cli, folder, command):
    (folder / "coin.bits").rename(name := "$\\nonsense^{$ <b>漢\n.bits")
    cli(command, name, "--plot", "picture.SVG")
    ElementTree.parse(folder / "picture.SVG")
    drawn = (folder / "picture.SVG").read_text()
    assert "$\\nonsense^{$" in drawn and "bits" in drawn


@pytest.mark.parametrize("command", ["sweep", "analyze"])
def test_a_picture_overwrites_nothing_unasked(cli, folder, command):
    data = (folder / "coin.bits").read_bytes()
    (folder / "old.png").write_bytes(data)
    assert cli(command, "coin.bits", "--plot", "old.png", status=1).failed_with("already exists")
    assert cli(command, "old.png", "-f", "--plot", "old.png", status=1).failed_with("input itself")
    assert (folder / "old.png").read_bytes() == data
    cli(command, "coin.bits", "-f", "--plot", "old.png")
    assert (folder / "old.png").read_bytes().startswith(b"\x89PNG")


def test_a_picture_needs_matplotlib(cli, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert cli("sweep", "--plot", "sweep.png", status=1).failed_with("needs matplotlib")
    assert not (folder / "sweep.png").exists()


def test_an_empty_file_has_a_ledger_but_no_sweep(cli, folder):
    (folder / "empty").touch()
    assert cli("sweep", "empty", "--plot", "empty.png", status=1).failed_with("no bits")
    assert not (folder / "empty.png").exists()
    cli("analyze", "empty", "--plot", "empty.png")
    assert (folder / "empty.png").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("sweep --plot sweep.pdf", ".png or .svg"),
        ("sweep --csv --json", "cannot be used with"),
        ("sweep coin.bits --theta 0", "cannot be used with --theta"),
        ("sweep --theta nan", "not from 0 to 1"),
        ("sweep --bits 0", "--bits"),
        ("sweep --markov --plot m.png", "cannot be used with --plot"),
        ("sweep --digits", "needs a FILE"),
        ("analyze coin.bits sparse.bits --plot two.png", "one input"),
    ],
)
def test_usage_errors(cli, arguments, words):
    assert words in cli(*arguments.split(), status=2).err
