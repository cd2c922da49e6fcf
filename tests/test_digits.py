"""Texts of 0s and 1s, however they were typed or exported."""

import io
import json
import random
import re

import numpy as np
import pytest

from twopart.cli import digits
from twopart.errors import InputError

BITS = (np.random.default_rng(1).random(203) < 0.3).astype(int)
TYPED = "".join(map(str, BITS))


def read(text):
    packed = io.BytesIO()
    n_bits = digits.pack_digits(io.BytesIO(text.encode() if type(text) is str else text), packed)
    bits = "".join(f"{byte:08b}" for byte in packed.getvalue())
    assert bits[n_bits:] == "0" * (-n_bits % 8)
    return bits[:n_bits]


def savetxt(array, **keywords):
    text = io.StringIO()
    np.savetxt(text, array, **keywords)
    return text.getvalue()


@pytest.fixture(params=[1, 7, 150, 1 << 16], autouse=True)
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(digits, "_CHUNK", request.param)


SPELLINGS = {
    "one line": TYPED,
    "spaces": " ".join(TYPED) + "\n\n",
    "tabs": "\t".join(TYPED),
    "no-break spaces": "\xa0".join(TYPED),
    "commas": ", ".join(TYPED) + ",",
    "semicolons": ";".join(TYPED),
    "quoted": ",".join(f'"{digit}"' for digit in TYPED),
    "crlf": "\r\n".join(TYPED),
    "cr": "\r".join(TYPED),
    "utf-8 bom": TYPED.encode("utf-8-sig"),
    "utf-16": "\r\n".join(TYPED).encode("utf-16"),
    "utf-16 big-endian": f"\ufeff{TYPED}".encode("utf-16-be"),
    "list": json.dumps(BITS.reshape(7, 29).tolist()),
    "list of floats": str(BITS.astype(float).tolist()),
    "R": "".join(f"{f'[{at + 1}]':>5} {' '.join(TYPED[at:][:10])}\n" for at in range(0, 203, 10)),
    "R strings": '[1] "' + '" "'.join(TYPED) + '"',
    "column of lists": "\n".join(f"[{digit}]" for digit in TYPED),
    "row of lists": " ".join(f"[{digit}]" for digit in TYPED),
    "printed array": str(BITS.astype(float)),
    "savetxt": savetxt(BITS),
    "savetxt rows": savetxt(BITS.reshape(7, 29), delimiter=",", fmt="%.3f"),
    "savetxt exponents": savetxt(BITS, fmt="%.0E"),
    "zeros with exponents": " ".join("1.0E+00" if bit else "0E-01" for bit in BITS),
    "negative zeros": savetxt(np.round(BITS - 0.1)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_bits(spelling):
    assert read(SPELLINGS[spelling]) == TYPED


@pytest.mark.parametrize("text", ["", " \n", "\ufeff"])
def test_no_digits_are_no_bits(text):
    assert read(text) == ""
    assert not digits.holds_only_digits(io.BytesIO(text.encode()))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "word",
    ["2", "0.1", "1.01", "10.0", "-1", "-1.0", "1.0e+01", "1e", ".", "0.0.0", "# 1", "O", "\0"],
)
def test_anything_else_is_an_error_that_names_its_line(word, end):
    text = f"0 1.0 1{end}" * 40 + f"1 {word} 0{end}1{end}x"
    with pytest.raises(InputError, match=r"^line 41: '.+' is not 0 or 1$"):
        read(text)
    assert not digits.holds_only_digits(io.BytesIO(text.encode()))


@pytest.mark.parametrize("text", ["1" * 500 + ".0", "1." + "0" * 500, "0" * 500 + "2" + "1" * 500])
def test_a_long_word_is_not_misread_in_pieces(text):
    with pytest.raises(InputError, match=r"^line 2: .{,60}$"):
        read("\n" + text)


def test_an_index_that_r_prints_is_not_a_bit():
    assert read("[1] 0 0 0 0 1") == "00001"


@pytest.mark.parametrize(
    "text", ["     [,1]\n[1,]    0\n", "[[1]]\n[1] 0 1\n", "\n[0] 1 1", "0 1\n[1]", "\n[1,] 0 1"]
)
def test_other_labels_in_brackets_are_refused(text):
    with pytest.raises(InputError, match=r"^line 2: .*labels"):
        read(text)


def test_decimal_commas_are_not_taken_for_separators():
    with pytest.raises(InputError, match=r"^line 2: .*commas and semicolons"):
        read("1;0\n1,0;0,0\n")


def test_against_a_word_by_word_reader():
    rng = random.Random(2)
    pieces = ["0", "1", " ", "\n", ",", "1.0", "1.e+00", "01" * 60, "0 ", " 1.00 ", " 0. "]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(8)))
        words = [re.sub(r"^([01])\.0*(e\+0+)?$", r"\1", w) for w in re.split("[ ,\n]", text)]
        expected = "".join(words)
        if set(expected) <= set("01"):
            assert read(text) == expected
        else:
            with pytest.raises(InputError):
                read(text)


@pytest.mark.parametrize("n_bits", [0, 1, 8, 9, 200, 203])
def test_the_writer_drops_only_the_padding(n_bits):
    packed, text = np.packbits(BITS[:n_bits]).tobytes(), io.BytesIO()
    writer = digits.DigitWriter(text, n_bits)
    for piece in (packed[:10], b"", packed[10:], b""):
        writer.write(piece)
    assert text.getvalue().decode() == TYPED[:n_bits]
