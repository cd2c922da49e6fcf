"""The library of support, as LLVM's text: what Python cannot do for itself, and no kernel can."""

from twopart.jit.compiler.targets import is_x86
from twopart.jit.compiler.wrapper import OBJECT_HEADER_SIZE

_HEADER_SIZE = f"""
define dllexport i32 @object_header_size() {{
  ret i32 {OBJECT_HEADER_SIZE}
}}
"""
_X86_PROBES = """
define dllexport void @read_cpuid(i32 %leaf, ptr %registers) {
  %found = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"
    (i32 %leaf, i32 0)
  store {i32, i32, i32, i32} %found, ptr %registers
  ret void
}
define dllexport i32 @read_xcr0() {
  %found = call {i32, i32} asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %low = extractvalue {i32, i32} %found, 0
  ret i32 %low
}
"""
_PYTHON = """
declare i32 @Py_IsInitialized()
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare i32 @PyGC_Disable()
declare i32 @PyGC_Enable()
"""


def _guarded_callback(name: str, result: str, failure: int, *parameters: str) -> str:
    """A C function `name`, which calls the Python callback that is stored in `name`_callback.

    The callback is passed the same arguments, and then a pointer through which to set the result.
    A bare ctypes callback would not do, for three reasons:

    - It may be called after Python has ended.
    - It returns garbage if Ctrl-C strikes before its first line.
    - The collector must be off before any Python runs. A finaliser could free what the caller is
      using, or on a worker thread could wait for ever for a lock that the caller holds.
    """
    arguments = ", ".join(f"{kind} %a{place}" for place, kind in enumerate(parameters))
    return f"""
@{name}_callback = dllexport global ptr null
define dllexport {result} @{name}({arguments}) {{
  %result = alloca {result}
  store {result} {failure}, ptr %result
  %initialized = call i32 @Py_IsInitialized()
  %is_running = icmp ne i32 %initialized, 0
  br i1 %is_running, label %call, label %leave
call:
  %gil = call i32 @PyGILState_Ensure()
  %collector = call i32 @PyGC_Disable()
  %callback = load ptr, ptr @{name}_callback
  call void %callback({arguments}, ptr %result)
  %was_collecting = icmp ne i32 %collector, 0
  br i1 %was_collecting, label %enable, label %release
enable:
  call i32 @PyGC_Enable()
  br label %release
release:
  call void @PyGILState_Release(i32 %gil)
  br label %leave
leave:
  %returned = load {result}, ptr %result
  ret {result} %returned
}}
"""


def text(triple: str) -> str:
    return "".join(
        (
            _HEADER_SIZE,
            _X86_PROBES if is_x86(triple) else "",
            _PYTHON,
            # HDF5's H5Z_set_local_func_t and H5Z_func_t.
            _guarded_callback("hdf5_set_local", "i32", -1, "i64", "i64", "i64"),
            _guarded_callback("hdf5_filter", "i64", 0, "i32", "i64", "ptr", "i64", "ptr", "ptr"),
        )
    )
