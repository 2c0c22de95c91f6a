"""`launch`, of a sidecar: its bindings agree with both images, and with the output's code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.launch.descriptors import Ranks, descriptor_faults
from sass2mlir.contracts.launch.resets import garbage_faults, uses_of
from sass2mlir.contracts.launch.residency import new_launch_faults
from sass2mlir.contracts.verdict import Verdict, combine, conclude, proved, unknown, violated
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.fit import Demands, kernels_of
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.agreement import disagreements, staleness
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Area, Binding, Copy, Descriptor, NewLaunch, Piece, Sidecar, size_of
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE

_WORKSPACE_RULE = "a kernel reads only those bytes of its workspace that were reset or written"


class Judgement(NamedTuple):
    verdicts: dict[str, Verdict]  # by kernel of the output; one that no binding launches may have none
    launches: tuple[Launch, ...] = ()  # as the output receives them
    varied: Mapping[str, tuple[str, ...]] = {}  # by kernel, the arguments that proofs leave open


def judge_sidecar(
    sidecar: Sidecar, output: bytes, source: bytes | None = None, launches: Sequence[Launch] = ()
) -> Judgement:
    """The launches are the source's. A fault that no one kernel of the output bears is laid on all."""
    cubin = Cubin.parse(output)
    outputs = kernels_of(cubin)
    if cause := staleness(sidecar, output, source):
        return Judgement(dict.fromkeys(outputs, violated(cause)))
    sources = None if source is None else kernels_of(Cubin.parse(source))
    functions = {function.name: function for function in cubin.functions if function.is_entry}
    decoded = cache(lambda name: decode_kernel(functions[name]))
    images = "both images" if source else "this image; the source was not given, and is not judged"
    found: dict[str, list[Verdict]] = {}
    for binding in sidecar.bindings:
        if cause := next(disagreements(binding, outputs, sources), None):
            bearers = binding.kernels if outputs.keys() >= set(binding.kernels) else outputs
            verdicts = dict.fromkeys(bearers, violated(cause))
        else:
            claim = proved(f"the sidecar agrees with {images}", (_WORKSPACE_RULE,) * bool(binding.workspace))
            verdicts = _code_verdicts(binding, decoded, claim)
        for name, verdict in verdicts.items():
            found.setdefault(name, []).append(verdict)
    received: tuple[Launch, ...] = ()
    try:
        received = tuple(step.launch for each in map_launches(sidecar, launches) for step in each.steps)
    except BadInputError as error:
        for name in outputs:
            found.setdefault(name, []).append(violated(str(error)))
    varied = {name: sidecar.varied(name) for name in {launch.kernel for launch in received}}
    return Judgement({name: combine(verdicts) for name, verdicts in found.items()}, received, varied)


def judge_replacement(kernel: Kernel, originals: Sequence[Kernel], binding: Binding) -> Verdict:
    """One binding, against the new kernel and its sources."""
    outputs, sources = (
        {each.name: Demands.of(each.function) for each in own} for own in ([kernel], originals)
    )
    if cause := next(disagreements(binding, outputs, sources), None):
        return violated(cause)
    claim = proved(
        "the binding agrees with its kernels, and its launch suits the new one",
        (_WORKSPACE_RULE,) * bool(binding.workspace),
    )
    return _code_verdicts(binding, lambda _: kernel, claim)[kernel.name]


def _code_verdicts(binding: Binding, decoded: Callable[[str], Kernel], claim: Verdict) -> dict[str, Verdict]:
    verdicts, defined = dict.fromkeys(binding.kernels, claim), set[Area]()
    for new in binding.launches or ():
        kernel = decoded(new.kernel)
        try:
            faults = [*descriptor_faults(kernel, _ranks(new)), *_workspace_faults(kernel, new, defined)]
            faults += new_launch_faults(kernel, new)
        except RefusalError as refusal:
            faults = [unknown(str(refusal))]
        verdicts[new.kernel] = combine([verdicts[new.kernel], conclude(claim, faults)])
    return verdicts


def _placed(new: NewLaunch) -> Iterator[tuple[int, Piece]]:
    for parameter in new.parameters:
        offset = parameter.offset
        for piece in parameter.pieces:
            yield offset, piece
            offset += size_of(piece)


def _ranks(new: NewLaunch) -> Ranks:
    ranks: dict[int, int | None] = {}
    for offset, piece in _placed(new):
        if isinstance(piece, Descriptor):
            ranks[offset] = piece.map.rank
        elif isinstance(piece, Copy):
            ranks |= dict.fromkeys(range(offset, offset + piece.size - TENSOR_MAP_SIZE + 1))
    return ranks


def _workspace_faults(kernel: Kernel, new: NewLaunch, defined: set[Area]) -> Iterator[Verdict]:
    """Adds the areas that this launch resets or may write to `defined`."""
    bases = [reset.region.base for reset in new.resets]
    bases += [piece.base for _, piece in _placed(new) if isinstance(piece, Descriptor)]
    defined.update(base for base in bases if isinstance(base, Area))
    pointers: dict[Area, list[int]] = {}
    for offset, piece in _placed(new):
        if isinstance(piece, Area) and piece not in defined:
            pointers.setdefault(piece, []).append(offset)
    for area, offsets in pointers.items():
        uses = uses_of(kernel, offsets)
        yield from garbage_faults(area.name, uses)
        if uses.stores:
            defined.add(area)
