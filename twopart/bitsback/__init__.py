"""Bits-back coding: latent-variable models, coded at their −ELBO."""

from twopart.bitsback.chain import Model, decode, encode
from twopart.bitsback.container import Ledger
from twopart.bitsback.distributions import Bernoulli, Categorical, Distribution, Stack, Uniform
from twopart.bitsback.gaussian import Gaussian, Grid
from twopart.bitsback.rows import analyze_rows, compress_rows, decompress_rows

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Gaussian",
    "Grid",
    "Ledger",
    "Model",
    "Stack",
    "Uniform",
    "analyze_rows",
    "compress_rows",
    "decode",
    "decompress_rows",
    "encode",
]
