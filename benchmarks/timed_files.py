"""Times whichever twopart it can import, on each file named on a line of its input.

A line also says whether to load the file as an array. It prints a line for each file:
the compressed size, and the seconds to compress and to decompress.
"""

import json
import sys
from pathlib import Path
from time import perf_counter

import numpy as np

import twopart

for line in sys.stdin:
    path, is_array = json.loads(line)
    given = np.load(path) if is_array else Path(path).read_bytes()
    start = perf_counter()
    blob = twopart.compress(given, threads=1)
    middle = perf_counter()
    restored = (twopart.decompress_array if is_array else twopart.decompress)(blob, threads=1)
    end = perf_counter()
    if (restored.tobytes() != given.tobytes()) if is_array else (restored != given):
        raise SystemExit(f"{path} was not restored")
    print(json.dumps([len(blob), middle - start, end - middle]), flush=True)
