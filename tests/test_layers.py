"""The shape of the package: imports point down, and kernels explain themselves."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import twopart

PACKAGE = Path(twopart.__file__).parent
FILES = sorted(set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("__*.py")))
LAYERS = [
    "cores errors immutable wording",
    "theory jit",
    "options buffers formats",
    "entropy",
    "distributions",
    "stream arithmetic bitsback",
    "models transforms",
    "container",
    "encoder",
    "api",
    "study codecs",
    "cli",
]
"""From the lowest. Neighbours in a line may not import each other either."""
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}


def nodes(path, *kinds):
    tree = ast.parse(path.read_bytes())
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def imported_layers(path):
    names = [
        f"{own.module}.{alias.name}" for own in nodes(path, ast.ImportFrom) for alias in own.names
    ]
    names += [alias.name for own in nodes(path, ast.Import) for alias in own.names]
    return {name.split(".")[1] for name in names if name.startswith("twopart.")} & set(HEIGHT)


def test_imports_point_down():
    upward = []
    for path in FILES:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        others = imported_layers(path) - {own}
        upward += [(path.name, other) for other in others if HEIGHT[other] >= HEIGHT[own]]
    assert not upward


def test_every_kernel_names_its_arguments():
    kernels = [
        function
        for path in FILES
        for function in nodes(path, ast.FunctionDef)
        if any("kernel" in ast.unparse(own).partition("(")[0] for own in function.decorator_list)
    ]
    unexplained = [
        (kernel.name, argument.arg)
        for kernel in kernels
        for argument in kernel.args.args
        if f"`{argument.arg}`" not in (ast.get_docstring(kernel) or "")
    ]
    assert len(kernels) > 40 and not unexplained


@pytest.mark.parametrize(
    "program",
    [
        "twopart.decompress(open('a.2p', 'rb').read())",
        "twopart.open('a.2p').read()",
        "twopart.open_array('a.2p')[3]",
        "from twopart.cli.group import twopart as t; t(['test', 'a.2p'], standalone_mode=False)",
    ],
)
def test_decoding_imports_nothing_of_the_encoder(folder, program):
    Path("a.2p").write_bytes(twopart.compress(Path("signal.npy").read_bytes()))
    script = f"import sys, twopart; {program}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "twopart.container.frame" in loaded
    assert not [name for name in loaded if name.startswith("twopart.encoder")]
