"""The Bernoulli model: every bit under one level."""
