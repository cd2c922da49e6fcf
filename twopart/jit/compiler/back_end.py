"""From LLVM's IR to an object file for one target."""

from collections.abc import Collection
from functools import cache
from typing import Any

from llvmlite import binding

from twopart.jit.compiler.targets import Target, flag_of
from twopart.jit.levels import X86_LEVELS

_OF_THIS_PROCESS = ("numba_", "NRT_", "numba.dynamic.globals")
"""How the names of numba's runtime start, and those of the addresses that it freezes."""


@cache
def _machine(target: Target) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=3, reloc="pic", codemodel="small"
    )


def _optimise(module: Any, machine: Any) -> None:
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)


def object_code(
    code: bytes | str, target: Target, exported: Collection[str] | None = None
) -> bytes:
    """From bitcode or text. With `exported`, all other symbols are hidden."""
    module = binding.parse_assembly(code) if isinstance(code, str) else binding.parse_bitcode(code)
    flags = (
        f'@"{flag_of(level)}" = constant i1 {int(target.reaches(level))}' for level in X86_LEVELS
    )
    if exported is not None:
        module.link_in(binding.parse_assembly("\n".join(flags)))
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name not in exported:
                value.linkage = "internal"
    machine = _machine(target)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    _optimise(module, machine)
    for value in (*module.functions, *module.global_variables):
        if value.name.startswith(_OF_THIS_PROCESS):
            raise ValueError(f"{exported} needs {value.name}, which exists only beside numba")
    return bytes(machine.emit_object(module))
