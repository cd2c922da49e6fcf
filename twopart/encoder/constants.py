"""The tuning constants that several files of the encoder share. None affects how a file decodes.

A share is a fraction of the code's length, unless it says otherwise.
"""


# Rough decoding times on a Zen 5 core, in nanoseconds. Fixed, so that output is repeatable.

NS_A_SERIAL_BIT = 10.0
"""A step of the range coder, which cannot start until the one before has ended."""
NS_A_LANED_BIT = (0.2, 0.8)
"""A bit on lanes: with a table that fits in registers, and with one in memory."""
NS_A_BIT_MOVED = 0.05
"""Reordering and transposing, which every plane goes through."""

# Samples.

GROWTH = 4
"""A sample that is taken again is this many times the last."""
SLIGHT = 0.02
"""A share within which two rough estimates cannot be told apart."""
LEAF_DOUBT = 4.0
"""Bits by which each leaf fitted on a sample overstates the cost of as much data again."""
DRIFT = 0.12
"""Frames of one kind differ by less than this share, so a greater change means a new search."""

# Segmentation.

BLOCK_BYTES = 4096
"""The least stretch whose counts tell one kind of data from another."""
BLOCKS = 64
"""The most blocks, cuts or hints in a frame. It bounds the time that hostile data can take."""
SHORTEST_SEGMENT = 128
"""Bytes. Less than this is cheaper left loose, as a .npy header is, than given a model."""

# Detecting layouts.

SIGNIFICANT = 5.0
"""Standard deviations. Thousands of lags are tested, so fewer would let chance through."""
LAG_REACH = 4096
"""Words. It covers a row of 8,192 floats; a longer lag is found as a common repeat."""
LAG_PLACES = 192
"""Words compared at each lag. They show a dip of 5%, and the time grows with them."""
LAGS = 6
"""Lags kept beside the row. More would crowd the near neighbours out of a template."""
FEWEST_ROWS = 6
"""A lag must fit in the data this many times, or too few elements can use it."""
NEAR_EQUAL = 0.7
"""A divisor of the strongest lag that has this much of its strength is the true period."""

# Repeats.

ANCHORS = 4096
"""Places probed for repeats, which measure their share to about 1%."""
MATCH_BITS = 12
"""What a match's lengths cost in part one, beside the bits of its distance."""
WORTH_MATCHING = 0.008
"""The promised share that repays a pass of the match finder."""
LONG_REPEAT = 0.8
"""A match that saves this share of its bytes' cost suits LZ better than a block sort."""


# Context trees.

OFFSET_BITS = 9.0
"""What naming an offset costs in part one."""

# Headers.

HEADERS = 4096
"""No header is read once a frame has had so many headers and hints. It bounds their time."""
SMALLEST_MEMBER = 1 << 18
"""Bytes. Hints for many smaller members of an archive slow the search up to twentyfold, and lose
about as often as they gain."""
SMALL_ARRAYS = 4
"""Smaller arrays than that which get hints in a file, for the same reason. Tensors all do."""
LONGEST_HEADER = 1 << 20
"""Bytes. It holds the pickle of some thousands of tensors."""


# Grids, palettes and fixed point.

GRID_SAMPLE = 1024
"""Elements from which a grid is guessed, before it is checked on all."""
OFF_THE_GRID = 16
"""At most one element in this many may be an exception, which costs its full width."""
GAP_BITS = 0.1
"""A palette or a new grid must close the gaps between values by this many bits an element."""


# Floats that are noise.

SHORTEST_RUN = 1 << 17
"""Bytes. In fewer, the float model's lanes would cost over 1% of its code."""
STRUCTURE = 0.012
"""A tensor that promises a smaller share is noise. Other models are a little worse on noise."""
