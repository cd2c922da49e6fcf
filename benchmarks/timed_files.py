"""Times whichever twopart it can import, on each file named on a line of its input.

It prints a line for each: the compressed size, and the seconds to compress and to decompress.
"""

import json
import sys
from pathlib import Path
from time import perf_counter

import twopart

for line in sys.stdin:
    data = Path(json.loads(line)).read_bytes()
    start = perf_counter()
    blob = twopart.compress(data, threads=1)
    middle = perf_counter()
    restored = twopart.decompress(blob, threads=1)
    end = perf_counter()
    if restored != data:
        raise SystemExit(f"{line.strip()} was not restored")
    print(json.dumps([len(blob), middle - start, end - middle]), flush=True)
