"""Rewrite what each case asks for, and gather the files that running it needs. Only this half needs MLIR."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.contents import check_source
from sass2mlir.launch.model import Buffer, Fill, Launch, buffers_of
from sass2mlir.launch.sidecar.keeping import keeping, replacing
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Sidecar
from sass2mlir.launch.sidecar.publishing import beside
from sass2mlir.launch.sidecar.writing import sidecar_bytes
from sass2mlir.launch.writing import with_buffers, write_launches
from sass2mlir.pipeline.images import rewrite_image
from sass2mlir.pipeline.registry import kind_of, parse_numerics, plan_for
from sass2mlir.pipeline.results import Status
from sass2mlir.runtime.program import Program, make_program
from sass2mlir.suite.archive import store, store_file
from sass2mlir.suite.cases import Request
from sass2mlir.suite.model import Case, legible


class _Rewrite(NamedTuple):
    image: bytes
    sidecar: Sidecar
    is_exact: bool
    refusals: tuple[str, ...] = ()


def build_cases(
    requests: Sequence[Request], folder: Path, executor: Executor | None = None
) -> Iterator[Case]:
    """Their files go into `folder`."""
    for request in requests:  # a mistake in the last case should not wait for the others' rewrites
        with _blaming(request):
            _admit(request)
    keep = functools.cache(functools.partial(store_file, folder, suffix=".npy"))
    for request in requests:
        with _blaming(request):
            source = read_cubin(request.source)
            original = Program(str(request.source), source.data, request.launches)
            rewrite = _given(request, original) or _made(request, original, source, executor)
            yield Case(
                request.name,
                store(folder, source.data, ".cubin"),
                store(folder, rewrite.image, ".cubin"),
                store(folder, sidecar_bytes(rewrite.sidecar), ".json"),
                _store_launches(folder, request, keep),
                _changed(source, rewrite, request.launches),
                rewrite.refusals,
                _matching(request, request.unwritten),
                rewrite.is_exact,
                request.limits,
            )


@contextlib.contextmanager
def _blaming(request: Request) -> Iterator[None]:
    try:
        yield
    except BadInputError as error:
        raise BadInputError(f"case {request.name}: {error}") from None


def _admit(request: Request) -> None:
    granted = bool(plan_for(request.passes, request.numerics or "exact").numerics)
    original = make_program(str(request.source), read_cubin(request.source).data, request.launches)
    if (inherited := beside(request.source)) and any(binding.launches for binding in inherited.bindings):
        raise BadInputError(f'{request.source} is a rewrite with other launches: give it as "rewritten"')
    if given := _given(request, original):
        granted = not given.is_exact
    if request.limits.tolerance is not None and not granted:
        raise BadInputError('exact means bit-identical, so a tolerance needs "numerics" such as contract')
    for buffer in buffers_of(request.launches):
        check_source(buffer)
    _matching(request, (*request.poison, *request.unwritten))


def _given(request: Request, original: Program) -> _Rewrite | None:
    """No contract is run on it: the suite is there to test it."""
    if not request.rewritten:
        return None
    image, stated = read_cubin(request.rewritten).data, parse_numerics(request.numerics or "exact")
    sidecar = beside(request.rewritten) or keeping(original.image, image, stated)
    make_program(str(request.rewritten), image, original.launches, sidecar, original.image)
    return _Rewrite(image, sidecar, not (stated if request.numerics else sidecar.numerics))


def _made(request: Request, original: Program, source: Cubin, executor: Executor | None) -> _Rewrite:
    callees = {function.name for function in source.functions if not function.is_entry}
    numerics, blocks = request.numerics or "exact", original.blocks
    made = rewrite_image(
        source.data,
        passes=request.passes,
        numerics=numerics,
        kernels=callees | blocks.keys(),
        blocks=blocks,
        launches=original.launches,
        executor=executor,
    )
    steps = [(report.name, step) for report in made.reports for step in report.passes]
    return _Rewrite(
        made.image,
        replacing(keeping(source.data, made.image, parse_numerics(numerics), blocks), made.bindings),
        # A grant that no pass used excuses nothing.
        not any(kind_of(step.name).needs for _, step in steps if step.status is Status.REWRITTEN),
        tuple(
            legible(f"{step.name} was refused on {kernel}: {step.refusal.reason}")
            for kernel, step in steps
            if step.refusal
        ),
    )


def _changed(source: Cubin, rewrite: _Rewrite, launches: Sequence[Launch]) -> tuple[str, ...]:
    new = set(Cubin.parse(rewrite.image).functions) - set(source.functions)
    # What differs may be a callee or the cubin's data, which any kernel can reach.
    reaches_all = any(not each.is_entry for each in new) or (not new and rewrite.image != source.data)
    names = {function.name for function in new}
    changed = (
        launch.kernel
        for mapped in map_launches(rewrite.sidecar, launches)
        for launch in mapped.sources
        if reaches_all or launch.kernel in names or not mapped.is_kept
    )
    return tuple(dict.fromkeys(changed))


def _matching(request: Request, globs: Sequence[str]) -> tuple[str, ...]:
    names = [buffer.name for buffer in buffers_of(request.launches)]
    for glob in globs:
        if glob != "*" and not any(fnmatchcase(name, glob) for name in names):
            raise BadInputError(f"no buffer matches {glob!r}: there are {', '.join(names[:12]) or 'none'}")
    return tuple(name for name in names if any(fnmatchcase(name, glob) for glob in globs))


def _store_launches(folder: Path, request: Request, keep: Callable[[Path], Path]) -> Path:
    sources = {buffer.name: buffer.source for buffer in buffers_of(request.launches)}
    sources |= dict.fromkeys(_matching(request, request.poison), Fill.POISON)

    def packed(buffer: Buffer) -> Buffer:
        source = sources[buffer.name]
        return replace(buffer, source=keep(source) if isinstance(source, Path) else source)

    draft = folder / "launches.json"
    write_launches(draft, (with_buffers(launch, packed) for launch in request.launches))
    stored = store(folder, draft.read_bytes(), ".json")
    draft.unlink()
    return stored
