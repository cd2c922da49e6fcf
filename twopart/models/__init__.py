"""Models: each writes its part one and codes part two. A tag, once released, never changes."""

TAGS = {
    0: "twopart.models.stored.Stored",
    1: "twopart.models.context.model.ContextModel",
    2: "twopart.models.bernoulli.model.Bernoulli",
    3: "twopart.models.numeric.model.Numeric",
    4: "twopart.models.boundaries.model.Boundaries",
    5: "twopart.models.floats.model.Floats",
    6: "twopart.models.adaptive.model.Adaptive",
    7: "twopart.models.lzma.Lzma",
}
"""By name, so that a process imports only those that its files use."""
