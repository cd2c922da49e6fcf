"""Files of format version 1, which must decode for ever."""

import json
from hashlib import sha256
from pathlib import Path

import twopart

HERE = Path(__file__).parent


def manifest():
    return json.loads((HERE / "manifest.json").read_text())


def load(name):
    return (HERE / name).read_bytes()


def as_output(value):
    """The output bytes of bytes, a bitarray or an array."""
    return value if isinstance(value, bytes) else value.tobytes()


def decode(name):
    """By the package."""
    entry, blob = manifest()[name], load(name)
    match Path(name).suffix:
        case ".2p":
            return twopart.decompress(blob)
        case ".record":
            return as_output(twopart.Model.from_bytes(load(entry["model"])).decode(blob))
        case ".raw":
            return as_output(twopart.decompress_raw(blob, **entry["given"]))
        case ".rows":
            return as_output(twopart.bitsback.decompress_rows(blob))


def is_right(name, output):
    return sha256(output).hexdigest() == manifest()[name]["output"]
