"""Compiles the kernels when a wheel is built, and puts their machine code in it."""

import os
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def _wheel_tag() -> str:
    """The machine code uses only Python's stable ABI, which a free-threaded Python lacks."""
    platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        python = f"cp{sysconfig.get_config_var('py_version_nodot')}"
        return f"{python}-{python}t-{platform}"
    return f"cp311-abi3-{platform}"


class KernelsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from twopart.jit.compiler.checkout import rebuild
        from twopart.jit.compiler.store import Store
        from twopart.jit.levels import built_levels
        from twopart.jit.library import SHIPPED_FOLDER, SUFFIX, SUPPORT

        # Builds are kept in the checkout if they can be, so that the next one reuses them.
        self._scratch = tempfile.TemporaryDirectory()
        store = Store() if os.access(self.root, os.W_OK) else Store(Path(self._scratch.name))
        rebuild(built_levels(), store)
        if version == "editable":
            return
        build_data.update(pure_python=False, tag=_wheel_tag())
        for name in (SUPPORT, *built_levels()):
            contents = store.contents(name)
            assert contents, "it has just been built"
            shipped = f"twopart/jit/{SHIPPED_FOLDER}/{name}{SUFFIX}"
            build_data["force_include"][str(store.folder / contents.file_name)] = shipped

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
