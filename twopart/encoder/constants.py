"""Every tuning constant of the search, each with its reason. None affects how a file decodes.

A share is a fraction of the code's length, unless it says otherwise.
"""

# Effort sets these two, and nothing else.

BUDGETS = {1: 1 << 15, 2: 1 << 17, 3: 1 << 21}
"""The last round's sample, in bits of one plane. The default's tables still fit in the cache."""
TIME_SHARES = {1: 4e-3, 2: 1.2e-3, 3: 1e-6}
"""The share given up to decode a byte 1 ns sooner. The default pays about 1% for lanes on bytes."""
FELT_BYTES = 1 << 20
"""Below this size any decoder takes milliseconds, so time is worth less."""
UNFELT_BYTES = FELT_BYTES // 4
"""Up to this size even the slowest trees keep nobody waiting, so impatience starts here."""
SLUGGISH = 70.0
"""Estimated nanoseconds a byte. Serial trees with that estimate really decode at about 25 MB/s."""
IMPATIENCE = 8
"""Time beyond that counts this many extra times. Few gains at the default effort outweigh it."""
SMALL_BYTES = 1 << 16
"""Up to this size the default search costs no more than effort 1's, so effort 1 uses it."""

# Rough decoding times on a Zen 5 core, in nanoseconds. Fixed, so that output is repeatable.

NS_A_SERIAL_BIT = 10.0
"""A step of the range coder, which cannot start until the one before has ended."""
NS_AN_OFFSET = 0.6
"""What each context bit adds to that."""
NS_A_LANED_BIT = (0.2, 0.8)
"""A bit on lanes: with a table that fits in registers, and with one in memory."""
NS_A_STEP = 15.0
"""The wait between steps of the lanes, which all lanes share."""
NS_A_BIT_MOVED = 0.05
"""Reordering and transposing, which every plane goes through."""
NS_A_DIFFERENCE = 2.3
"""Undoing a difference, for an element."""
NS_A_LOOK_UP = 1.0
"""Turning an index into its value in a palette or a lattice."""
NS_A_SORTED_BYTE = 5.0
"""Undoing the block sort, which is mostly cache misses."""
NS_A_MATCH = 150.0
"""Reading and copying an LZ match; most of it is its three numbers in part one."""
NS_AN_ADAPTIVE_BIT = 25.0
"""A step of the adaptive model."""
NS_A_GROUP = 33.0
"""A step of 32 lanes of the numeric model."""
NS_A_TAP = 1.0
"""What each tap of the predictor adds to that."""
WIDE_WORDS = 1.6
"""The step takes this many times as long on 64-bit elements."""
NS_A_WAIT = 28.0
"""The wait between those steps, which all groups of lanes share."""
NS_A_SCALE = 0.25
"""Working out an element's scale, which a single context does without."""
NS_A_RECORD = 10000.0
"""Setting the numeric model's lanes up for a record."""
NS_A_TABLE = 8000.0
"""Building one context's table of tokens."""
NS_A_NUMBER = 80.0
"""Reading one number of that table from part one."""

# Successive halving.

GROWTH = 4
"""Each round's sample is this many times the last, and at most this many survive the first."""
SAMPLING_ERROR = 12.0
"""Divided by the root of a sample's size: the share by which the eventual winner may trail."""
MATERIAL = 0.003
"""A gain of a smaller share does not repay another fit."""
SLIGHT = 0.02
"""A share within which two rough estimates cannot be told apart."""
SAMPLE_POWER = 0.7
"""A sample has budget / width to this power elements. At 1, wide elements get too few to fit on."""
EXCERPT_BYTES = 2
"""For each unit of budget, so that a sample's elements are spread out and not neighbours."""
WINDOW_BYTES = 4096
"""The least piece of an excerpt. A window's start has the wrong past, and must be little of it."""
FEWEST_WINDOWS = 4
"""With fewer, one odd stretch decides the round."""
WINDOW_ROWS = 8
"""A window holds this many rows, so that most of them have a row above."""
BUSY_SHARE = 0.2
"""A window in which this share of the bytes change is as telling as any."""
UNSEEN_LAG = 0.25
"""A candidate with a lag longer than a window may be this far behind, and still be a finalist."""
LEAF_DOUBT = 4.0
"""Bits by which each leaf fitted on a sample overstates the cost of as much data again."""
LAST_DOUBT = 3
"""Large trees gain up to this many times their doubt, once they are grown in full."""
DRIFT = 0.12
"""Frames of one kind differ by less than this share, so a greater change means a new search."""
PLACED_ELEMENTS = 4096
"""Records up to this long are offered each element's place. More places cannot be learned."""
SURPRISE = 1.15
"""A finalist that is this many times its estimate was misjudged, so the others race again."""
TREES_LEARN = 0.25
"""The share that trees may yet gain on larger samples, over numbers that are only guessed."""
THIN_BITS = 1.5
"""Bits an element. Below it, as in a label map, trees may halve their first estimate."""
WORTH_A_REFIT = 6
"""Times the effort's share of time: what new weights must promise a later frame."""

# Segmentation.

BLOCK_BYTES = 4096
"""The least stretch whose counts tell one kind of data from another."""
BLOCKS = 64
"""The most blocks, cuts or hints in a frame. It bounds the time that hostile data can take."""
BLOCK_STRIPS = 4
"""Strips counted in each block, which is an eighth of the smallest."""
PROBE_BYTES = 1 << 16
"""A row length is sought once in this many bytes, since each kind of data has its own."""
PROBES = 6
"""And at most this many times, which bounds the cost for a large frame."""
CELL_BITS = 1.0
"""The price of a count that is not zero. It cancels the bias of entropy measured on few bytes."""
CONTEXT_DOUBT = 0.1
"""The share of a context's gain that is disbelieved, for the same reason."""
SECOND_LAG = 0.2
"""A real model gets something from the worse of a near and a far lag too: about this weight."""
CUT_GAIN = 0.007
"""The share that a cut must gain under the simple codes, to be priced under real ones."""
CUT_NOISE = 200.0
"""Bits that a cut in uniform data can gain there by chance."""
CLEAR_CUT = 0.05
"""A cut that gains this share of its two sides needs no check on excerpts."""
SEGMENT_BITS = 200
"""A segment's header and the fixed fields of its part one, with a margin."""
SHORTEST_SEGMENT = 128
"""Bytes. Less than this is cheaper left loose, as a .npy header is, than given a model."""
NUMERIC_CUT = 0.04
"""The share that a cut in numbers must gain. Each side then needs a search of its own."""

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
FAINTEST_LAG = 0.15
"""Of the strongest lag's strength. Fainter ones are mostly its echoes."""
LAG_BIAS = 0.06
"""Strengths are divided by the lag to this power, since a period's multiples are as strong."""
NEAR_EQUAL = 0.7
"""A divisor of the strongest lag that has this much of its strength is the true period."""
CHANNEL_DIPS = (0.3, 0.1)
"""How sharp a dip shows a record, and a pixel. A short row's dip is blunter than a record's."""
SMOOTH = 0.9
"""Neighbours differ in under this share of the bits that strangers do, where rows would matter."""
TRUE_ROW = 0.25
"""A declared row must gain this share of what the element before does, or other rows are sought."""
WIDTH_CONTRAST = 0.01
"""The least contrast for an element size: that of a float with only its exponent to go by."""

# Repeats.

ANCHORS = 4096
"""Places probed for repeats, which measure their share to about 1%."""
MATCH_BITS = 12
"""What a match's lengths cost in part one, beside the bits of its distance."""
WORTH_A_TRY = 0.008
"""The promised share that repays a pass of LZ."""
WORTH_A_SORT = 0.02
"""The same for a block sort, which is slower."""
SORT_LEAD = 0.12
"""A sort that gains this share over the likeliest trees is beyond the reach of their rivals."""
OUT_OF_REACH = 0.2
"""One that gains this share is beyond that of LZ too, unless most of the data is long matches."""
SORT_OPTIMISM = 1.25
"""Probes miss repeats shorter than their key, so a promise is raised by this factor."""
LONG_REPEAT = 0.8
"""A match that saves this share of its bytes' cost suits LZ better than a block sort."""
REPEAT_DISCOUNTS = (0.9, 0.4)
"""Repeated bytes cost this much of the average already: under contexts, and after a sort."""
LEAST_LITERAL_BITS = 2
"""Once matches have taken most of the data, a novel byte that is left costs at least this."""
NOISY = 6.5
"""Bits a novel byte, above which contexts find too little for a sort to beat LZ."""
FIRST_PIECE = 1 << 15
"""Bytes on which a sort or LZ is first tried. Text shows its gain on as few as these."""
PATIENCE = 7
"""The match finder's step grows by one for each 2⁷ bytes without a match."""
WORTH_LEAVING_LANES = 0.03
"""The share that repeats in numbers must promise, since the literals lose their rows."""

# Which offsets are offered to a tree. The element before has a remoteness of 1.

ALONG_POWER = 0.7
"""Without rows, remoteness is the lag to this power: a signal's past fades slowly."""
SIDESTEP = 1.2
"""Added for a step into another channel, or beside a detected lag."""
FIRST_LAG = 1.6
"""That of the strongest detected lag: just after the four adjacent pixels."""
PLANE_STEP = 0.45
"""Added for each plane between a bit and its context bit."""

# Context trees.

LEAF_BITS = 3.0
"""What a leaf costs in part one, beside the ½·log₂n bits of its level."""
OFFSET_BITS = 9.0
"""What naming an offset costs there."""
PLANE_BITS = 3
"""What a plane's kind and sizes cost there."""
BIN_PRIOR = 0.6
"""The weight of a bin's own length in choosing it. Part one learns, so it is less than 1."""
LEAVES_TO_LEARN = 48
"""With fewer leaves, part one cannot learn which bins are common."""
NEARLY_FAIR = 0.998
"""A plane that takes this many bits for each of its own is stored, which is far quicker."""
FAIR_RUN = 3
"""After this many fair planes the rest are a number's noise, and get a smaller sample."""
RUN_SHARE = 0.125
"""Run mode pays if more elements than this are in runs, and fewer of those break."""
OVERSTATED_GAIN = 3.5
"""An offset's summed gains over the loss from dropping it, as others tell much the same."""
MARKOV_ORDER = 10
"""The longest chain that is grown in order. Its tree may have 2¹⁰ leaves."""
BUSHY = 1.4
"""A tree gets a second look if its leaves, squared, exceed this times its sample's bits."""
ONE_LOOK = 1 << 17
"""The budget that affords that look. Each fourfold budget affords one more."""
BITS_A_LEAF = 2000
"""Bits of code sampled for each leaf of the last tree. Twice as many gain about 0.1%."""
FINAL_SAMPLE = (2, 64)
"""The least and the most for that sample, in budgets."""
LANE_FLOOR = 1.05e-3
"""The bits that 16-bit lanes spend on a bit that is certain."""
ROUNDING_SHARE = 0.007
"""The most that lanes may lose so, which keeps a body within 1% of its ideal length."""
BYTES_A_LANE = 700
"""Of code. A lane wastes up to two, so this keeps the waste under 0.3%."""

# Headers.

HEADERS = 4096
"""No header is read once a frame has had so many headers and hints. It bounds their time."""
HEADER_FIELDS = 1 << 14
"""The most that are read of a netCDF header, which is enough for some hundreds of variables."""
SMALLEST_MEMBER = 1 << 18
"""Bytes. Hints for many smaller members of an archive slow the search up to twentyfold, and lose
about as often as they gain."""
SMALL_ARRAYS = 4
"""Smaller arrays than that which get hints in a file, for the same reason. Tensors all do."""
LONGEST_HEADER = 1 << 20
"""Bytes. It holds the pickle of some thousands of tensors."""

# Predictors.

LAGS_A_BUDGET = 0.42
"""Times the budget's cube root: the lags offered, since a fit's time is cubic in them."""
WEIGHT_BITS = 16
"""What a weight costs in part one."""
FEWER_STEPS = 8
"""A plain difference is tried if steps have this many times fewer distinct values than elements."""
POINTS_A_ROOT = 10
"""Times the budget's root: the points that a predictor is fitted on."""
POINTS_A_TAP = 0.22
"""And for each tap at least the budget to this power, or the fit learns the noise."""
LONGEST_TAP = 0.625
"""Of a record or window. A longer lag leaves too few points that have that neighbour."""
CLIFF = 16.0
"""Times the typical step: a neighbour this far off lies across an edge, and counts half."""
BESIDE_A_FILL = 0.03
"""The weight of a point with a fill value among its neighbours, which it cannot use."""
SETTLED = 0.93
"""Reweighting stops once a round leaves more than this share of the typical error."""
WEIGHT_MARGIN = 6
"""Fraction bits beyond those that the weights gain. Nothing makes up for the last rounded."""
NEAR_ROWS = 8
"""Taps from further back than this many rows need a long history, and count as far."""
FAR_TAPS = 8
"""Far taps must together gain as much as this many near ones."""
FAR_ASIDE = 32
"""A tap that is more than a row over this to one side falls off too many rows' ends."""
BLIND_ELEMENTS = 64
"""With fewer elements that lack their far neighbours, an opening's weights do not pay."""
SECOND_POINTS = 8
"""Times the points, for a winner's second fit. Errors come in bursts, so few strips mislead."""
SECOND_LAGS = 1.5
"""Times the lags offered to it. The best taps of a colour image are not all among the nearest."""
WORTH_A_SECOND_FIT = 32
"""Elements for each of its points. With fewer, it would add over a quarter to the time."""
HEAVY_TAILS = 0.3
"""The weight there of a point's squared error, beside its strip's: a t of about 5 degrees."""
WILD_STEP = 4
"""A step with this many bits more than the mean is an outlier, which no weights would predict."""
SECOND_GAIN = 0.001
"""The share that it must gain on the tables' sample, which is more than it does by chance."""

# The numeric model.

HASTE = 25
"""Among its own settings it prices time this many times higher, for about 0.3% in size."""
MOST_FOR_LANES = 0.035
"""The share that more lanes may lose, however much time they save."""
BLIND_SCALE = 0.2
"""Bits lost on each element of a stretch's first row, whose scale has no row above."""
LEAST_BUSY = 0.1
"""If fewer of the elements than this differ from the one before, trees are left to it."""
FAR_FILL = 2.0
"""A value that is this many times the others' spread away from them stands for missing data."""
COMMON_FILL = 8
"""So does one that is this many times as common as any other."""
NUMERIC_BITS = 200
"""What the model's fixed fields cost in part one."""
TABLE_BITS = 12.0
"""What a context costs there, beside its roots."""
ROOT_BITS = 4.0
"""What the root of one token's count costs there."""
MISLED_BITS = 1.44
"""A fitted count flatters its sample by ½·log₂e bits, and costs other data as much."""
FINEST_TABLE = 8192.0
"""The most counts that a table's roots add up to. The coder's 12 bits show no more."""
FLAT_LOSS = 0.003
"""Bits an element that may be lost by leaving low bits raw, which shortens the tables."""
MANTISSA_STEPS = (1 << 13, 1 << 17)
"""Bits of code past which tokens keep one, and two, bits after the leading one."""
TRIAL_SAMPLE = 0.15
"""In budgets: the elements of each pass that tries a memory and some flags."""
TABLE_SAMPLE = 2
"""In budgets: the elements that the tables are counted on."""
SAMPLED_BITS = 3.0
"""Elements of fewer bits than this each tell less, so more of them are sampled."""
PIECE_ELEMENTS = 4096
"""A sample of n times this is taken in √n pieces, since each piece starts blind."""
FIRST_MEMORY = 2
"""The scale's memory that is tried first. It suits most images and signals."""
MEMORIES = ((4, 5), (1, 0))
"""Those tried next, while they gain: longer ones, and else shorter ones."""
BUCKET_TAIL = 0.03
"""The share of the scales that may lie beyond the buckets, at each end."""
FLAG_GAIN = 0.0005
"""The share that a flag must gain, which is more than it does by chance."""

# Grids, palettes and fixed point.

GRID_SAMPLE = 1024
"""Elements from which a grid is guessed, before it is checked on all."""
OFF_THE_GRID = 16
"""At most one element in this many may be an exception, which costs its full width."""
FAR_OFF_THE_GRID = 1024
"""Times the sample's range: values further out are exceptions, so that indices stay narrow."""
SHORTEST_GRID = 512
"""Elements. A grid that holds for fewer does not repay its step and offset."""
GAP_BITS = 0.1
"""A palette or a new grid must close the gaps between values by this many bits an element."""
EXPONENT_TURNS = 0.01
"""Fixed point gains only if this share of the floats differ in exponent from the one before."""

# Labels.

FEWEST_LABEL_BYTES = 1024
"""In less, the boundary model cannot repay its nine trees."""
MOST_CRACKS = 0.5
"""For each voxel. With more, regions are a few voxels each, and trees are smaller and quicker."""
CHANGES = 256
"""Changes from which rows and slices are found. They show a lag at which 5% come again."""
LONE_RUNS = 0.55
"""With this share of runs of one element, data is packed bits or numbers under a mask. Labels
with thin lines between them come to a half."""
CONTINUED = 0.12
"""The least share of the changes that come again in the next row. Most slant away."""
LONGEST_LABEL_ROW = 1 << 14
TALLEST_SLICE = 1 << 12
"""The most that are sought without a hint, in elements and in rows. The time grows with them."""
DIVISOR_BIAS = 0.3
"""How many more matches a lag is credited with, if the data is a whole number of it."""
FIRST_AXIS_BIAS = 1.15
"""Slices on the first axis may have this many times the cracks, as they need no transposing."""
CONTOUR_START = 12
"""Starting a contour costs as much as this many moves, which tells against thin slices."""
TILE = (3, 96, 96)
"""Slices, rows and columns. Most voxels then have their neighbours, and most contours end."""
TILES = 6
"""The most that are priced. It bounds the time that trees take on sparse labels."""
LABEL_LEADS = (0.85, 1.1)
"""A rival's price on tiles over the boundary model's. Under the first it wins on the whole too, and
over the second it loses. In between, both are tried."""
BOUNDARY_SPLIT_BITS = 16.0
"""What a split must gain. Half as much gives 1% in size, for deeper and slower look-ups."""
TEMPLATE_POWER = 0.22
"""The budget to this power: the context bits for a common decision. The default's 13 take one
look-up, which decodes a fifth sooner than all of them, for about 5% in size."""
INTRUDING = 0.25
"""With this share of the changes in repeats or in noise, LZ, a far lag or a cut may do better."""
TOGETHER = 0.5
"""One byte of a label takes part in more of its changes than this. With fewer, it is several."""
FRAME_GROWTH = 4
"""The most by which a frame of wide labels outgrows the usual size. Memory follows it."""

# Floats that are noise.

NS_A_FLOAT = 0.5
"""Decoding one under the float model."""
BLOCK_BITS = 3
"""What a block's scale and table cost in part one."""
TOKENS_A_TABLE = 1024
"""A kind of block with fewer in the sample would not repay a table of its own."""
REPEATED_FLOATS = 0.3
"""With this share repeated among 256 neighbours, floats have been quantised. bfloat16 has 0.1."""
REPEATED_WIDE = 0.02
"""So have wide floats, if this share of a few thousand repeat."""
SHORTEST_RUN = 1 << 17
"""Bytes. In fewer, the float model's lanes would cost over 1% of its code."""
PARTS, GAPS = 512, 6
"""The most parts of a frame, and of them the most to search, within the limit on segments."""
NOISY_FLOATS = 0.38
"""Noise keeps more than this share of its bits, even as float16 held in float32."""
FLOAT_PREDICTION = 0.25
"""The share of a correlation's gain that a predictor gets, on floats that straddle zero."""
STRUCTURE = 0.012
"""A tensor that promises a smaller share is noise. Other models are a little worse on noise."""

# Short texts.

ADAPTIVE_BYTES = 0.5
"""In budgets: the longest file for the adaptive model. A pass then takes as long as a search."""
BLANKS = 0.03
"""The least share of white space in a text of words. Base64 in lines has less than half of it."""
FEW_SYMBOLS = 20
"""With no more distinct bytes, as in DNA or a drawing, trees or a palette may do better."""
LEAST_TEXT_BITS = 1.0
"""A byte. Below it a text may be mostly long copies, which LZ codes for next to nothing."""

# Differences from a base.

BASE_BLOCK = 1 << 14
"""Bytes for which the base is used or not, on the evidence of a few strips."""
BASE_MARGINS = (0.5, 0.9)
"""The most that a difference from the base may cost, over one from the element before: for bytes,
whose contexts it spoils, and for wider numbers."""
