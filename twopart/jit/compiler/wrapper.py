"""The C function that stands between Python and a kernel, as LLVM's text.

It checks and unpacks the arguments, lets go of the GIL, and boxes the result. It needs nothing but
CPython's stable ABI and the layout of a numpy array. Its `self` is a tuple: SHARED, and then the
dtype of each argument.
"""

import numpy as np

from twopart.jit.array_fields import CONTIGUOUS, WRITABLE, Offsets
from twopart.jit.kernel import Variant
from twopart.jit.parameters import SHARED, Array, Parameter

OBJECT_HEADER_SIZE = object.__basicsize__
_FIELDS = Offsets.after(OBJECT_HEADER_SIZE)
_EQUAL = 2
_PYTHON = """
declare ptr @PyTuple_GetItem(ptr, i64)
declare i32 @PyType_IsSubtype(ptr, ptr)
declare i32 @PyObject_RichCompareBool(ptr, ptr, i32)
declare i32 @PyObject_IsTrue(ptr)
declare i64 @PyLong_AsUnsignedLongLongMask(ptr)
declare double @PyFloat_AsDouble(ptr)
declare ptr @PyErr_Occurred()
declare ptr @PyErr_Format(ptr, ptr, ...)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyLong_FromLongLong(i64)
declare ptr @PyLong_FromUnsignedLongLong(i64)
declare ptr @PyFloat_FromDouble(double)
declare ptr @PyBool_FromLong(i64)
declare void @Py_IncRef(ptr)
"""
_SHARED_DECLARATIONS = """
declare hidden i1 @is_array(ptr, ptr, i64, i32)
declare hidden void @raise_type_error(ptr)
declare hidden void @raise_index_error(ptr)
"""
SHARED_CODE = f"""{_PYTHON}
@unsuited = private constant [33 x i8] c"these do not suit the kernel: %R\\00"
@failed = private constant [33 x i8] c"a kernel's index is out of range\\00"
define hidden void @raise_type_error(ptr %self) {{
  %error = call ptr @PyTuple_GetItem(ptr %self, i64 {SHARED.index(TypeError)})
  call ptr (ptr, ptr, ...) @PyErr_Format(ptr %error, ptr @unsuited, ptr %self)
  ret void
}}
define hidden void @raise_index_error(ptr %self) {{
  %error = call ptr @PyTuple_GetItem(ptr %self, i64 {SHARED.index(IndexError)})
  call ptr (ptr, ptr, ...) @PyErr_Format(ptr %error, ptr @failed)
  ret void
}}
define hidden i1 @is_array(ptr %object, ptr %self, i64 %place, i32 %wanted) {{
  %at_type = getelementptr i8, ptr %object, i64 {_FIELDS.type}
  %type = load ptr, ptr %at_type
  %ndarray = call ptr @PyTuple_GetItem(ptr %self, i64 {SHARED.index(np.ndarray)})
  %is_subtype = call i32 @PyType_IsSubtype(ptr %type, ptr %ndarray)
  %is_one = icmp ne i32 %is_subtype, 0
  br i1 %is_one, label %array, label %other
other:
  ret i1 false
array:
  %at_rank = getelementptr i8, ptr %object, i64 {_FIELDS.rank}
  %at_dtype = getelementptr i8, ptr %object, i64 {_FIELDS.dtype}
  %at_flags = getelementptr i8, ptr %object, i64 {_FIELDS.flags}
  %rank = load i32, ptr %at_rank
  %dtype = load ptr, ptr %at_dtype
  %flags = load i32, ptr %at_flags
  %expected = call ptr @PyTuple_GetItem(ptr %self, i64 %place)
  %equal = call i32 @PyObject_RichCompareBool(ptr %dtype, ptr %expected, i32 {_EQUAL})
  %had = and i32 %flags, %wanted
  %a = icmp eq i32 %had, %wanted
  %b = icmp eq i32 %rank, 1
  %c = icmp eq i32 %equal, 1
  %ab = and i1 %a, %b
  %abc = and i1 %ab, %c
  ret i1 %abc
}}
"""
"""What all the wrappers of a library call."""
_UNBOXING = {
    "i": "%v{0} = call i64 @PyLong_AsUnsignedLongLongMask(ptr %o{0})",
    "f": "%v{0} = call double @PyFloat_AsDouble(ptr %o{0})",
    "b": "%t{0} = call i32 @PyObject_IsTrue(ptr %o{0})\n%v{0} = trunc i32 %t{0} to i8",
}
_TYPES = {"i": "i64", "f": "double", "b": "i8"}
_BOXING = {
    "none": f"%boxed = call ptr @PyTuple_GetItem(ptr %self, i64 {SHARED.index(None)})\n"
    "call void @Py_IncRef(ptr %boxed)",
    "int64": "%r = load i64, ptr %result\n%boxed = call ptr @PyLong_FromLongLong(i64 %r)",
    "uint64": "%r = load i64, ptr %result\n%boxed = call ptr @PyLong_FromUnsignedLongLong(i64 %r)",
    "float64": "%r = load double, ptr %result\n%boxed = call ptr @PyFloat_FromDouble(double %r)",
    "bool": "%b = load i8, ptr %result\n%r = zext i8 %b to i64\n"
    "%boxed = call ptr @PyBool_FromLong(i64 %r)",
}


def _unpacked(place: int, parameter: Parameter) -> tuple[str, str]:
    """The lines that unpack an argument, and what the kernel is passed for it."""
    n = place
    lines = f"%p{n} = getelementptr ptr, ptr %arguments, i64 {n}\n%o{n} = load ptr, ptr %p{n}\n"
    if not isinstance(parameter, Array):
        kind = np.dtype(parameter).kind.replace("u", "i")
        return lines + _UNBOXING[kind].format(n), f"{_TYPES[kind]} %v{n}"
    flags, size = (
        CONTIGUOUS | WRITABLE * (not parameter.readonly),
        np.dtype(parameter.dtype).itemsize,
    )
    lines += f"""
        %ok{n} = call i1 @is_array(ptr %o{n}, ptr %self, i64 {len(SHARED) + n}, i32 {flags})
        br i1 %ok{n}, label %array{n}, label %refuse
        array{n}:
        %at_data{n} = getelementptr i8, ptr %o{n}, i64 {_FIELDS.data}
        %at_shape{n} = getelementptr i8, ptr %o{n}, i64 {_FIELDS.shape}
        %data{n} = load ptr, ptr %at_data{n}
        %shape{n} = load ptr, ptr %at_shape{n}
        %length{n} = load i64, ptr %shape{n}"""
    # numba's array: its memory's owner, its object, items, item size, data, shape and strides.
    fields = f"i64 %length{n}, i64 {size}, ptr %data{n}, i64 %length{n}, i64 {size}"
    return lines, f"ptr null, ptr null, {fields}"


def wrapper(variant: Variant, kernel: str, result: str) -> str:
    """A module that defines the variant's symbol, and calls numba's function `kernel`."""
    parameters, nogil = variant.parameters, variant.nogil
    arguments = [_unpacked(place, parameter) for place, parameter in enumerate(parameters)]
    passed = "".join(f", {values}" for _, values in arguments)
    unpacking = "\n".join(lines for lines, _ in arguments)
    types = ", ".join(value.split()[0] for value in f"ptr, ptr{passed}".split(", "))
    return f"""{_PYTHON}{_SHARED_DECLARATIONS}
        declare i32 @"{kernel}"({types})
        define dllexport ptr @"{variant.symbol}"(ptr %self, ptr %arguments, i64 %count) {{
        %result = alloca i64
        %exception = alloca ptr
        %is_all = icmp eq i64 %count, {len(parameters)}
        br i1 %is_all, label %unpack, label %refuse
        unpack:
        {unpacking}
        %error = call ptr @PyErr_Occurred()
        %is_sound = icmp eq ptr %error, null
        br i1 %is_sound, label %run, label %leave
        run:
        {"%thread = call ptr @PyEval_SaveThread()" * nogil}
        %status = call i32 @"{kernel}"(ptr %result, ptr %exception{passed}) noinline
        {"call void @PyEval_RestoreThread(ptr %thread)" * nogil}
        %is_raised = icmp sgt i32 %status, 0
        br i1 %is_raised, label %raise, label %box
        box:
        {_BOXING[result]}
        ret ptr %boxed
        raise:
        call void @raise_index_error(ptr %self)
        br label %leave
        refuse:
        call void @raise_type_error(ptr %self)
        br label %leave
        leave:
        ret ptr null
        }}"""
