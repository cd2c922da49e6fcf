"""The families of models, in the order in which they are asked for candidates.

Each is a file that says what it may gain over the best so far, and what it proposes. It imports
its fits only when it proposes them, since importing them all takes longer than a small search.
"""

from twopart.encoder.families import (
    adaptive,
    boundaries,
    floats,
    lzma,
    matches,
    numeric,
    plain,
    sort,
    trees,
)

LOCAL = (
    plain.FAMILY,
    numeric.DECLARED,
    boundaries.FAMILY,
    numeric.DETECTED,
    floats.FAMILY,
    trees.FAMILY,
)
"""Those that predict an element from its surroundings alone."""
FAMILIES = *LOCAL, sort.FAMILY, lzma.FAMILY, adaptive.FAMILY, matches.FAMILY
WITH_CONTEXT = FAMILIES[1:]
FOR_RECORDS = boundaries.FAMILY, numeric.DETECTED, trees.FAMILY
