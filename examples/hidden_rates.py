"""Bits-back on short rows that each have a hidden rate: bits really written, beside the theory.

python examples/hidden_rates.py
"""

import argparse

import numpy as np

from twopart import bitsback

RATES = np.array([0.05, 0.3, 0.6, 0.9])
PRIOR = np.array([0.4, 0.3, 0.2, 0.1])


def draw_rows(n_rows, width, rng):
    return rng.random((n_rows, width)) < rng.choice(RATES, (n_rows, 1), p=PRIOR)


def joint(width):
    """q(x, z), with a line for each count of ones in x."""
    ones = np.arange(width + 1)[:, None]
    return PRIOR * RATES**ones * (1 - RATES) ** (width - ones)


def posterior(width, sharpness):
    """r(z|x) for each count of ones. It is the exact posterior when `sharpness` is 1."""
    weights = joint(width) ** sharpness
    return weights / weights.sum(1, keepdims=True)


def model(r):
    likelihoods = [bitsback.Bernoulli(rate) for rate in RATES]
    posteriors = [bitsback.Categorical(line) for line in r]
    return bitsback.Model(
        prior=bitsback.Categorical(PRIOR),
        likelihood=lambda z: likelihoods[z],
        posterior=lambda x: posteriors[x.sum()],
    )


def theory(rows, r):
    """−log₂q(x) and KL(r ‖ q(z|x)), each summed over the rows. Their sum is −ELBO."""
    ones, width = rows.sum(1), rows.shape[1]
    divergence = (r * np.log2(r / posterior(width, 1))).sum(1)
    return -np.log2(joint(width).sum(1))[ones].sum(), divergence[ones].sum()


def best_two_part_bits(rows):
    """The least that any code of the form "a rate for the row, then the row" can take.

    It may choose its rates and their prior for these very rows, free of charge. The rows that
    share a rate then have neighbouring counts of ones, so every way to cut the counts is tried.
    """
    width = rows.shape[1]
    histogram = np.bincount(rows.sum(1), minlength=width + 1)

    def cost(start, stop):
        members, ones = histogram[start:stop].sum(), histogram[start:stop] @ range(start, stop)
        shares = (members, len(rows)), (ones, members * width)
        shares += ((members * width - ones, members * width),)
        return sum(part * np.log2(whole / part) for part, whole in shares if part)

    best = [0.0]
    for stop in range(1, width + 2):
        best.append(min(best[start] + cost(start, stop) for start in range(stop)))
    return best[-1]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--width", type=int, default=16)
    options = parser.parse_args(arguments)
    rows = draw_rows(options.rows, options.width, np.random.default_rng(0))

    def report(name, ledger, neg_elbo, divergence):
        measured = ledger.paid_bits, ledger.returned_bits, ledger.initial_bits, ledger.net_bits
        figures = "".join(f"{bits:10,.0f}" for bits in (*measured, neg_elbo, divergence))
        print(f"{name:16}{figures}{ledger.net_bits / neg_elbo:11.4f}")

    headings = "".join(f"{h:>10}" for h in ("paid", "got back", "initial", "net", "-ELBO", "KL"))
    print(f"{'posterior':16}{headings}  net/-ELBO")
    for name, sharpness in (("exact", 1), ("too vague", 0.5), ("too sure", 3)):
        r = posterior(options.width, sharpness)
        _, ledger = bitsback.encode(rows, model(r), elbo_samples=0)
        marginal, divergence = theory(rows, r)
        report(name, ledger, marginal + divergence, divergence)
    ready = bitsback.analyze_rows(rows)
    report("compress_rows", ready, ready.neg_elbo_bits, 0)

    print(f"\n-log2 q(x) under the true prior:     {marginal:10,.0f}")
    print(f"the best two-part code, by formula:  {best_two_part_bits(rows):10,.0f}")
    print(f"compress_rows, with prior and frame: {ready.total_bits:10,}")


if __name__ == "__main__":
    main()
