"""Experiments that set real codes beside the theory: sweeps over K, θ̂ and N, and Markov chains."""
