"""Other packages' objects as input: each comes back with its values, or is refused by name.

torch and JAX are too large to be test dependencies, so their tests run where they are installed.
"""

import array
import ctypes

import astropy.table
import astropy.time
import astropy.units
import dask.array as da
import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
import zarr
from astropy.nddata import CCDData
from astropy.utils.masked import Masked

import twopart

FIELD = np.random.default_rng(0).integers(0, 9, (30, 40)).astype("<f4")
LARGE = 2**60 + 1
TYPE_CODE = 20
"""Its offset in DLPack's tensor."""


class Offers:
    def __init__(self, values, **attributes):
        self.values = values
        vars(self).update(attributes)

    def __array__(self, dtype=None, copy=None):
        return self.values


class Exports:
    """Offers DLPack alone. With `code`, the values are declared to be of that type."""

    def __init__(self, values, code=None, device=1, is_null=False):
        self.values, self.code, self.device, self.is_null = values, code, device, is_null

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, **_):
        capsule = self.values.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        if self.code:
            ctypes.c_uint8.from_address(address + TYPE_CODE).value = self.code
        if self.is_null:
            ctypes.c_void_p.from_address(address).value = None
        return capsule


class RefusesButExports(Exports):
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("it has no storage")


class Subclass(np.ndarray):
    pass


def subclassed(**attributes):
    view = FIELD.view(Subclass)
    vars(view).update(attributes)
    return view


def restored(data):
    return twopart.decompress_array(twopart.compress(data))


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


def test_each_is_compressed_as_its_numpy_array(tmp_path):
    blob = twopart.compress(FIELD)
    (tmp_path / "a.2p").write_bytes(blob)
    columns = {str(number): column for number, column in enumerate(FIELD.T)}
    np.save(tmp_path / "a.npy", FIELD)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for data in (
            *(Offers(FIELD, name="a", axes={"x": [1, 2]}), Exports(FIELD.copy("F"))),
            *(subclassed(title="a"), np.load(tmp_path / "a.npy", "r"), np.ma.getdata(FIELD)),
            *(xr.DataArray(FIELD, attrs={"units": "K"}), xr.Variable(("y", "x"), FIELD)),
            *(da.from_array(FIELD), xr.DataArray(da.from_array(FIELD)), zarr.array(FIELD)),
            *(pd.DataFrame(columns), pl.DataFrame(columns), pl.Series(FIELD)),
            *(pa.table(columns), pa.record_batch(columns), pa.Tensor.from_numpy(FIELD)),
            *(astropy.table.Column(FIELD, name="a"), twopart.open_array(tmp_path / "a.2p")),
            file.create_dataset("field", data=FIELD),
        ):
            assert twopart.compress(data) == blob, type(data)
    assert twopart.analyze(Exports(FIELD)).total_bits == 8 * len(blob)


INTEGERS = np.array([LARGE, 3, 3])
TIMES = np.array([LARGE, 3, 3], "M8[ns]")
MIXED = {"count": [2**53, -3], "price": [0.5, 1.0]}
KEPT = [
    *((make(INTEGERS), INTEGERS) for make in (pd.Series, pd.Index, pd.array, pd.Categorical)),
    *((make(INTEGERS), INTEGERS) for make in (pl.Series, pa.array, pd.arrays.SparseArray)),
    *((make(TIMES), TIMES) for make in (pd.Series, pl.Series, pa.array, xr.DataArray)),
    (pd.Series(INTEGERS, dtype="int64[pyarrow]"), INTEGERS),
    (pa.chunked_array([[LARGE], [3, 3]]).dictionary_encode(), INTEGERS),
    (pa.RunEndEncodedArray.from_arrays([1, 3], [LARGE, 3]), INTEGERS),
    (pd.Series([0.5, None], dtype="Float64"), np.array([0.5, np.nan])),
    (pd.DataFrame({"a": pd.array(INTEGERS), "b": [1, 2, 3]}), np.c_[INTEGERS, [1, 2, 3]]),
    *(
        (make(MIXED), np.array([[2.0**53, 0.5], [-3, 1]]))
        for make in (pd.DataFrame, pl.DataFrame, pa.table)
    ),
    (
        astropy.table.Table({"a": INTEGERS, "b": TIMES}),
        np.rec.fromarrays([INTEGERS, TIMES], names="a,b"),
    ),
]


@pytest.mark.parametrize(("data", "expected"), KEPT, ids=range(len(KEPT)))
def test_columns_keep_their_exact_values(data, expected):
    assert_same(restored(data), np.asarray(expected))


TICKS = {"p": [0.5, 1.0], "t": [LARGE, 3]}
ZONED = pd.date_range("2020", periods=2, tz="Asia/Tokyo")
MASKED = np.ma.masked_array([1, 2], [0, 1])
METRES = [1, 2] * astropy.units.m
FAR_DAYS = {"fine": TIMES[:1], "t": np.array(["9999-01-01"], "M8[s]")}
REFUSED = {
    "column 't' of this .* would have its values changed, .* each column by itself": [
        make(TICKS) for make in (pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch)
    ]
    + [pd.DataFrame({"a": np.uint64([1]), "t": [-LARGE]})],
    "column 't' of this DataFrame .*": [pd.DataFrame(FAR_DAYS)],
    "column 't' of this .* cannot share one array": [
        make({"p": INTEGERS, "t": TIMES}) for make in (pd.DataFrame, pl.DataFrame, pa.table)
    ],
    "missing values; fill them in": [
        *(make([LARGE, None]) for make in (pl.Series, pa.array, pd.array, pd.Categorical)),
        *(pl.Series([0.5, None]), pl.Series([[1, None]], dtype=pl.Array(pl.Int64, 2))),
        pd.Series([LARGE, None], dtype="int64[pyarrow]"),
        pd.Series([True, None], dtype="boolean"),
        pd.arrays.FloatingArray(np.array([np.nan, 1]), np.array([False, True])),
        pa.array([LARGE, None]).dictionary_encode(null_encoding="encode"),
        pa.RunEndEncodedArray.from_arrays([2, 3], [LARGE, None]),
        xr.DataArray(pd.array([LARGE, None])),
    ],
    "column 't' of this .* missing values": [
        pd.DataFrame({"t": pd.array([LARGE, None])}),
        *(make({"t": [LARGE, None]}) for make in (pl.DataFrame, pa.table)),
    ],
    "mask": [
        *(MASKED, Offers(MASKED), da.from_array(MASKED), Masked([1, 2], [False, True])),
        *(astropy.table.MaskedColumn(MASKED), Offers(FIELD, mask=FIELD > 1)),
    ],
    "column 't' of this Table would lose its mask": [astropy.table.Table({"t": MASKED})],
    "time zone, 'Asia/Tokyo'": [
        *(ZONED, pd.Series(ZONED), pd.Categorical(ZONED), pa.array(ZONED), pl.Series(ZONED)),
        *(xr.DataArray(ZONED), pd.DataFrame({"t": ZONED}), pa.table({"t": ZONED})),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ZONED))),
    ],
    "unit, 'm'": [
        *(METRES, xr.DataArray(METRES), da.from_array(METRES, asarray=False), Offers(METRES)),
        *(CCDData(FIELD, unit="m"), subclassed(unit="m")),
        *(make({"t": METRES}) for make in (astropy.table.Table, astropy.table.QTable)),
    ],
    "has the type .*, which numpy cannot hold": [
        *(make(["a"]) for make in (pd.Series, pl.Series, pa.array)),
        *(pl.Series([{"p": 0.5, "t": LARGE}]), pl.Series([1], dtype=pl.Int128)),
        *(pd.period_range("2020", periods=2), pd.interval_range(0, 2), pa.array([[1]])),
    ],
    "column 't' of this Table has the type Time": [
        astropy.table.Table({"t": astropy.time.Time([1, 2], format="mjd")})
    ],
    "has an attribute 'errors', .* np.asarray": [
        *(Offers(FIELD, errors=FIELD / 9), subclassed(errors=FIELD / 9)),
        Offers(FIELD, errors={"upper": FIELD}),
    ],
    "has the dtype int64, but gives an array of float32": [Offers(FIELD, dtype=INTEGERS.dtype)],
    "GPU": [Exports(FIELD, device=2)],
    "does not hold its own values": [
        Exports(FIELD, is_null=True),
        Exports(FIELD.view("u2"), code=4, is_null=True),
    ],
    "cannot be read as an array": [
        *(Exports(FIELD, code=99), RefusesButExports(FIELD), xr.Dataset({"a": ("x", [1])}))
    ],
}
CASES = [(cause, data) for cause, objects in REFUSED.items() for data in objects]


@pytest.mark.parametrize(("cause", "data"), CASES, ids=range(len(CASES)))
def test_what_cannot_be_kept_is_refused(cause, data):
    for call in (twopart.compress, twopart.fit, lambda base: twopart.compress(b"", base=base)):
        with pytest.raises(twopart.InputError, match=cause):
            call(data)


def test_python_objects_are_refused():
    with pytest.raises(twopart.InputError, match="Python objects"):
        twopart.compress(Offers(np.array(["a", 1], object)))


def test_a_mask_is_not_dropped_under_your_own_probabilities():
    with pytest.raises(twopart.InputError, match="mask"):
        twopart.arithmetic.encode(np.ma.masked_array([1, 0], [0, 1]), 0.5)


@pytest.mark.parametrize(("name", "code"), [("bfloat16", 4), ("float8_e4m3fn", 10)])
def test_narrow_floats_through_dlpack(name, code):
    values = FIELD.astype(getattr(ml_dtypes, name))[::2, ::3].T
    assert_same(restored(Exports(values.view(f"u{values.itemsize}"), code)), values)


def test_records():
    model = twopart.fit(Offers(FIELD))
    assert model == twopart.fit(FIELD) == twopart.fit([Exports(row) for row in FIELD])
    assert model.encode(Exports(FIELD[3])) == model.encode(FIELD[3])
    assert model.encode_many(Exports(FIELD)) == model.encode_many(FIELD)


def test_a_plain_buffer_is_still_bytes():
    data = array.array("i", range(50))
    assert twopart.compress(data) == twopart.compress(data.tobytes())


def test_an_array_that_is_a_buffer_too_keeps_its_dtype_and_shape():
    class Both(ctypes.c_float * FIELD.size):
        def __array__(self, dtype=None, copy=None):
            return FIELD

    assert_same(restored(Both(*FIELD.ravel())), FIELD)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool"])
def test_jax(dtype):
    values = FIELD.astype(dtype)
    assert_same(restored(pytest.importorskip("jax.numpy").asarray(values)), values)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch(dtype, tmp_path):
    torch = pytest.importorskip("torch")
    from torch.distributed import tensor as sharded

    values, tensor = FIELD.astype(dtype), torch.tensor(FIELD).to(getattr(torch, dtype))
    weights = torch.nn.Parameter(tensor)
    assert_same(restored(weights.T[::2]), values.T[::2])
    (gradient,) = torch.autograd.grad(weights.sgn().sum(), weights)
    assert_same(restored(gradient), np.zeros_like(values))
    freed = tensor.clone()[2:]
    freed.untyped_storage().resize_(0)
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        shard = sharded.distribute_tensor(tensor, sharded.init_device_mesh("cpu", (1,)))
        for hollow in (freed, shard):
            with pytest.raises(twopart.InputError, match="does not hold its own values"):
                twopart.compress(hollow)
        assert_same(restored(shard.full_tensor()), values)
    finally:
        torch.distributed.destroy_process_group()
    for other in (tensor.to_sparse(), tensor.to("meta")):
        with pytest.raises(twopart.InputError):
            twopart.compress(other)
