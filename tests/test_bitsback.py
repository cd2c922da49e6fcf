"""Models of one's own, and the claims of the theory."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from twopart import CorruptDataError, InputError, LimitError, bitsback
from twopart.bitsback import Bernoulli, Categorical, Gaussian, Grid, Model, Uniform

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "hidden_rates.py"))
WIDTH = 16
ROWS = EXAMPLE["draw_rows"](20_000, WIDTH, np.random.default_rng(5))


def rates_model(sharpness=1, batch=None, rates=EXAMPLE["RATES"]):
    r = EXAMPLE["posterior"](WIDTH, sharpness)
    return Model(
        Categorical(EXAMPLE["PRIOR"]),
        lambda z: Bernoulli(rates[z][..., None]),
        lambda x: Categorical(r[x.sum(-1)]),
        batch,
    )


def theory(sharpness):
    return EXAMPLE["theory"](ROWS, EXAMPLE["posterior"](WIDTH, sharpness))


def test_the_exact_posterior_meets_the_marginal_and_beats_two_parts():
    blob, ledger = bitsback.encode(ROWS, rates_model(), elbo_samples=0, verify=False)
    assert ledger.net_bits == pytest.approx(theory(1)[0], abs=10)
    assert 8 * len(blob) < 0.995 * EXAMPLE["best_two_part_bits"](ROWS)
    assert ledger.total_bits == 8 * len(blob)
    assert ledger.initial_bits < 300 and ledger.framing_bits < 350
    assert ledger.neg_elbo_bits is None


@pytest.mark.parametrize("batch", [None, 500])
@pytest.mark.parametrize("sharpness", [0.5, 4])
def test_a_wrong_posterior_is_longer_by_the_divergence(sharpness, batch):
    samples = 8 if batch else 0
    model = rates_model(sharpness, batch)
    _, ledger = bitsback.encode(ROWS, model, elbo_samples=samples, verify=False)
    marginal, divergence = theory(sharpness)
    assert divergence > 0.01 * marginal
    assert ledger.net_bits - marginal == pytest.approx(divergence, rel=0.08)
    assert ledger.net_bits == pytest.approx(marginal + divergence, rel=0.002)
    assert ledger.initial_bits < 300
    if samples:
        assert ledger.neg_elbo_bits == pytest.approx(marginal + divergence, rel=0.001)


def test_the_prior_as_posterior_still_meets_the_elbo():
    """Unstirred, every pop would give the z just pushed."""
    model = replace(rates_model(), posterior=lambda x: Categorical(EXAMPLE["PRIOR"]))
    _, ledger = bitsback.encode(ROWS, model, elbo_samples=0, verify=False)
    expected = sum(EXAMPLE["theory"](ROWS, np.tile(EXAMPLE["PRIOR"], (WIDTH + 1, 1))))
    assert ledger.net_bits == pytest.approx(expected, rel=0.015)


def test_the_best_two_part_code_is_found():
    """Two kinds of row that cannot be confused: one bit for the kind, and nothing more."""
    rows = np.repeat([[False], [True]], 50, axis=0).repeat(8, axis=1)
    assert EXAMPLE["best_two_part_bits"](rows) == pytest.approx(100)


def test_the_example_runs(capsys):
    EXAMPLE["main"](["--rows", "300"])
    assert "too vague" in capsys.readouterr().out


def gaussian_model(batch=None):
    """Each of two latents is seen through noise, as a symbol from 0 to 31."""
    grid, seen = Grid.normal(256), Grid.linear(-4, 4, 32)
    return Model(
        Uniform(256, 2),
        lambda z: Gaussian(grid.points[z], 0.5, seen),
        lambda x: Gaussian(0.8 * seen.points[x.astype(int)], 0.45, grid),
        batch,
    )


def test_gaussian_latents_meet_their_elbo():
    data = np.random.default_rng(0).normal(15.5, 4.3, (10_000, 2)).round().clip(0, 31)
    blob, ledger = bitsback.encode(data, gaussian_model(200))
    assert ledger.net_bits == pytest.approx(ledger.neg_elbo_bits, rel=0.002)
    assert ledger.returned_bits > ledger.net_bits
    assert np.array_equal(bitsback.decode(blob, gaussian_model(200)), data)


@pytest.mark.parametrize("batch", [None, 1, 3, 100])
@pytest.mark.parametrize("n_items", [0, 1, 2, 50])
@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "f4"])
def test_shape_and_type_come_back(dtype, n_items, batch):
    data = np.asfortranarray(np.random.default_rng(0).integers(32, size=(n_items, 2)), dtype)
    decoded = bitsback.decode(
        bitsback.encode(data, gaussian_model(batch))[0], gaussian_model(batch)
    )
    assert decoded.dtype == data.dtype.newbyteorder("=")
    assert np.array_equal(decoded, data)


def test_scalar_items_with_probabilities_of_zero_and_one():
    model = Model(Bernoulli(0.5), Bernoulli, Bernoulli)
    blob, ledger = bitsback.encode(ROWS[:500, 0], model)
    assert np.array_equal(bitsback.decode(blob, model), ROWS[:500, 0])
    assert ledger.neg_elbo_bits == pytest.approx(500)
    assert ledger.net_bits == pytest.approx(500, abs=2)


def test_another_model_is_an_error():
    blob, _ = bitsback.encode(ROWS[:300], rates_model())
    rounded = rates_model(rates=EXAMPLE["RATES"] + 1e-7)
    others = rates_model(2), rates_model(batch=8), rounded, gaussian_model()
    for other in (*others, replace(rates_model(), prior=Uniform(4))):
        with pytest.raises(CorruptDataError, match="another model"):
            bitsback.decode(blob, other)


def test_the_checksum_catches_a_model_that_unwinds_the_stack_to_other_data():
    """Both split the slots in half, but a Bernoulli gives the first half to the one."""
    model = Model(Uniform(1), lambda z: Uniform(2), lambda x: Uniform(1))
    swapped = replace(model, likelihood=lambda z: Bernoulli(0.5))
    blob, _ = bitsback.encode([0, 1, 1], model)
    with pytest.raises(CorruptDataError, match="checksum"):
        bitsback.decode(blob, swapped)


def test_a_model_that_does_not_repeat_itself_fails_when_encoding():
    rng = np.random.default_rng(0)
    fickle = replace(rates_model(), likelihood=lambda z: Bernoulli(rng.random()))
    with pytest.raises(InputError, match="different probabilities"):
        bitsback.encode(ROWS[:20], fickle)


def test_a_model_cannot_spoil_the_data():
    def posterior(x):
        x[:] = False
        return Uniform(4)

    rows, model = ROWS[:50].copy(), replace(rates_model(), posterior=posterior)
    assert np.array_equal(bitsback.decode(bitsback.encode(rows, model)[0], model), ROWS[:50])
    assert np.array_equal(rows, ROWS[:50])


def test_bad_input_is_named():
    model = rates_model()
    with pytest.raises(InputError, match="the posterior must be a Bernoulli"):
        bitsback.encode(ROWS[:2], replace(model, posterior=lambda x: np.ones(4) / 4))
    with pytest.raises(InputError, match="first axis"):
        bitsback.encode(1, model)
    with pytest.raises(InputError, match="float16"):
        bitsback.encode(np.zeros((2, 2), np.float16), model)
    with pytest.raises(LimitError, match="8 axes"):
        bitsback.encode(np.zeros((1,) * 9, bool), model)
    with pytest.raises(LimitError, match="max_size"):
        bitsback.decode(bitsback.encode(ROWS[:2], model)[0], model, max_size=31)
    with pytest.raises(InputError, match="decompress_rows"):
        bitsback.decode(bitsback.compress_rows(ROWS[:2]), model)


FROZEN_DATA = np.arange(60, dtype=np.uint8).reshape(30, 2) * 7 % 3
FROZEN = bytes.fromhex(
    "327042010001021e000000020000000000000048e8100050a50e97ebebcb781bfddc00b9229489def02400efa240"
    "0c040000008f9fa18f010000006d4206e91a416f0335e6e692b088f477864f746d"
)


def frozen_model():
    """Every parameter is exact in binary, so this is the same model on any machine."""
    grid = Grid(np.arange(-7, 8) / 4, np.arange(-7.5, 8) / 4)
    tables = np.array([[0.5, 0.25, 0.25], [0.125, 0.125, 0.75]])
    return Model(
        Gaussian([0, 0], 1, grid),
        lambda z: Categorical(tables[z // 8]),
        lambda x: Gaussian(x / 2 - 0.5, 0.75, grid),
        batch=3,
    )


def test_version_1_stays_readable():
    assert np.array_equal(bitsback.decode(FROZEN, frozen_model()), FROZEN_DATA)
