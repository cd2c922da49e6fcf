"""The formulas of redundancy, `twopart sweep`, and the pictures."""

import csv
import math
import sys
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

import twopart
from twopart.study.alphabets import by_string, slope
from twopart.study.coin import curve, growth, sweep_strings
from twopart.study.markov import ORDER_BITS, markov_string, textbook_code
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
    assert any(line.startswith("floor       10.29") for line in lines)
    assert "uniform: K = 1,224 is best on average" in "".join(lines)
    assert any(line.startswith(" 1,000,000 | 1,224") for line in lines)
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
        ("sweep --plot sweep.gif", ".png, .svg or .pdf"),
        ("sweep --panel parts", "needs --plot"),
        ("sweep --markov --plot a.png --panel parts", "has only length"),
        ("sweep coin.bits --plot a.png --panel theta", "has only parts, bins"),
        ("sweep --categorical --bins 4", "cannot be used with --bins"),
        ("sweep --csv --json", "cannot be used with"),
        ("sweep coin.bits --theta 0", "cannot be used with --theta"),
        ("sweep --theta nan", "not from 0 to 1"),
        ("sweep --bits 0", "--bits"),
        ("sweep --markov coin.bits", "cannot be used with FILE"),
        ("sweep --digits", "needs a FILE"),
        ("analyze coin.bits sparse.bits --plot two.png", "one input"),
    ],
)
def test_usage_errors(cli, arguments, words):
    assert words in cli(*arguments.split(), status=2).err


def test_each_parameter_of_an_alphabet_costs_half_a_log():
    result = twopart.sweep(model="categorical")
    for line in by_string(result.points):
        parameters = line[0].alphabet_size - 1
        assert slope(line) == pytest.approx(parameters / 2, rel=0.05, abs=0.2)
        assert all(abs(own.measured_bits - own.formula_bits) < 2 + 3 * parameters for own in line)
    assert "A = 256: measured grows as 12" in str(result)


def test_the_call_gives_what_the_command_prints(cli, folder):
    data = (folder / "coin.bits").read_bytes()
    tosses = np.unpackbits(np.frombuffer(data, np.uint8)).astype(int)
    (report,) = cli("sweep", "coin.bits", "--json").objects
    assert twopart.sweep(data).records() == twopart.sweep(tosses).records() == report["points"]
    assert f"{twopart.sweep(n_bits=500, seed=2)}\n" == cli("sweep", "--bits=500", "--seed=2").text
    (report,) = cli("sweep", "--categorical", "mask.pbm", "--json").objects
    own = twopart.sweep((folder / "mask.pbm").read_bytes(), model="categorical")
    assert own.records() == report["points"] and own.points[-1].n_symbols > 1000


@pytest.mark.parametrize(
    "options",
    [
        {"model": "x"},
        {"theta": 2},
        {"n_bits": 0},
        {"data": b"a", "bins": 3},
        {"data": b"a", "model": "markov"},
    ],
)
def test_the_call_refuses(options):
    with pytest.raises(twopart.OptionError):
        twopart.sweep(**options)


def test_the_picture_of_the_two_parts():
    result = twopart.sweep(np.arange(1000) < 200)
    (axes,) = (figure := result.plot("parts")).axes
    part_one, part_two, total, *_ = (line.get_ydata() for line in axes.lines)
    assert np.allclose(part_one, np.log2(axes.lines[0].get_xdata()))
    assert np.allclose(part_one + part_two, total) and (np.diff(part_two) <= 0.01).all()
    assert figure._repr_png_().startswith(b"\x89PNG") and len(result.plot().axes) == 2
    with pytest.raises(twopart.OptionError, match="parts, bins"):
        result.plot("theta")
    assert len(twopart.plot_ledgers(twopart.analyze(b"abc"), "whole").axes) == 1


@pytest.mark.parametrize(
    "line", ["sweep --markov", "sweep --categorical coin.bits", "analyze coin.bits --panel whole"]
)
def test_pictures_as_pdf(cli, folder, line):
    cli(*line.split(), "--plot", "a.pdf")
    assert (folder / "a.pdf").read_bytes().startswith(b"%PDF")


def test_bars_name_their_bins_and_the_entropy_is_the_tosses():
    tosses = (np.arange(1000) < 200).astype(int)
    ledgers = [twopart.analyze(tosses, **own) for own in ({"model": "stored"}, {"bins": 8})]
    (axes,) = twopart.plot_ledgers(ledgers, "whole").axes
    assert axes.get_yticklabels()[1].get_text().endswith("K = 8")
    assert axes.lines[0].get_xdata()[0] == pytest.approx(entropy_bits(200, 1000))
