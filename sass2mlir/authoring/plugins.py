"""Passes from files, and from installed packages."""

import contextlib
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from sass2mlir.authoring.defining import KernelPass
from sass2mlir.authoring.faults import account_of
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "sass2mlir.passes"


class _File(NamedTuple):
    path: str
    source: bytes


_FILES: dict[str, _File] = {}  # by the name of its module


def passes_in(paths: Iterable[Path]) -> tuple[KernelPass, ...]:
    """In the order of their definitions."""
    found: list[KernelPass] = []
    for path in paths:
        try:
            module = _module_of(_File(str(path), path.read_bytes()))
        except OSError as error:
            raise BadInputError(f"cannot read the plug-in {path}: {error.strerror}") from None
        if not (own := _passes_of(module)):
            raise BadInputError(
                f"the plug-in {path} has no pass: put @sass2mlir.kernel_pass above a function"
            )
        found += own
    return tuple(dict.fromkeys(found))


def installed() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points  # it is slow to import

    return {each.name: each for each in entry_points(group=GROUP)}


def installed_pass(name: str) -> KernelPass:
    entry = installed()[name]
    try:
        step = entry.load()
    except (Exception, SystemExit) as error:
        raise BadInputError(f"the installed pass {name} does not load: {account_of(error)}") from error
    if not isinstance(step, KernelPass) or step.name != name:
        raise BadInputError(f"the entry point {entry.value} is not a @kernel_pass named '{name}'")
    return step


def installed_digest() -> str:
    """It changes with the version of any installed pass, and with the file that defines it."""
    digest = hashlib.sha256()
    for name, entry in sorted(installed().items()):
        digest.update(repr((name, entry.value, entry.dist and entry.dist.version)).encode())
        with contextlib.suppress(Exception):  # loading it will say what is wrong
            spec = importlib.util.find_spec(entry.module)
            digest.update(Path(spec.origin).read_bytes() if spec and spec.origin else b"")
    return digest.hexdigest()


def origin_of(module: str) -> "_File | str":
    return _FILES.get(module, module)


def restored(origin: "_File | str", name: str, options: Mapping[str, Any]) -> KernelPass:
    module = importlib.import_module(origin) if isinstance(origin, str) else _module_of(origin)
    for step in _passes_of(module):
        if step.name == name:
            return step(**options)
    raise BadInputError(f"a worker cannot find the pass {name}: define it at the top level of a module")


def _passes_of(module: ModuleType) -> list[KernelPass]:
    return [each for each in vars(module).values() if isinstance(each, KernelPass)]


@functools.cache
def _module_of(file: _File) -> ModuleType:
    name = f"sass2mlir_plugin_{hashlib.sha256(repr(file).encode()).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, _FILES[name] = file.path, file
    if (folder := str(Path(file.path).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it. It comes last, so that it hides none
    try:
        exec(compile(file.source, file.path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise BadInputError(f"the plug-in {file.path} does not load: {account_of(error)}") from error
    return module
