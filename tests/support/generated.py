"""A generated kernel on the emulator and before the contracts, and what float64 makes of its program."""

import numpy as np

from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.registry import STANDALONE, judge
from sass2mlir.contracts.verdict import Premises, Subject
from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.arrays import round_to_bf16, storage_type, values
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Binding, Sidecar, Source
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.plain import evaluate
from sass2mlir.tiles.generation import VARIED, alignments, bind, generate

CONTRACTS = (*STANDALONE, "launch", "barriers", "races", "footprint")
_MARGIN = 4096  # elements after each matrix, where a stray access would land


def views_of(program):
    """Each has the parameter of its own index."""
    return program.q, program.k, program.v, *(output.view for output in program.outputs)


def buffers_of(program):
    regions = ((view, view.region(program.batch)) for view in views_of(program))
    return [
        Buffer(
            f"b{index}",
            view.element,
            (region.start + region.size) // view.element.size + _MARGIN,
            Fill.POISON,
        )
        for index, (view, region) in enumerate(regions)
    ]


def step_of(program, tiling, multiprocessors=132):
    """The new launch, as a sidecar makes it."""
    new, workspace = bind(program, tiling, multiprocessors)
    arguments = tuple(Argument(each.name, bytes(8), (Pointer(0, each),)) for each in buffers_of(program))
    source = Source("source", tuple(Parameter(8 * index, 8) for index in range(len(arguments))))
    sidecar = Sidecar("", "", (), (Binding((source,), alignments(program), (new,), workspace),))
    (mapped,) = map_launches(sidecar, [Launch("source", (1, 1, 1), (1, 1, 1), 0, arguments)])
    return mapped.steps[0]


def matrices(program, view, array):
    """By problem, row and column."""
    shape = (*program.batch, view.rows, view.columns)
    return np.ndarray(
        shape, array.dtype, array, view.start, (*view.batch_strides, view.row_stride, array.itemsize)
    )


def stored(element, numbers):
    numbers = np.asarray(numbers, np.float32)
    return round_to_bf16(numbers) if element is Element.BF16 else numbers.astype(storage_type(element))


def inputs_of(program, edit=lambda q, k, v: None):
    """Normal numbers in Q, K and V, which `edit` may change, and NaNs all round them."""
    random, views = np.random.default_rng(0), views_of(program)[:3]
    numbers = [random.normal(size=(*program.batch, view.rows, view.columns)) for view in views]
    edit(*numbers)
    contents = {}
    for view, buffer, each in zip(views, buffers_of(program), numbers, strict=False):
        contents[buffer.name] = stored(view.element, np.full(buffer.count, np.nan))
        matrices(program, view, contents[buffer.name])[...] = stored(view.element, each)
    return contents


def emulated(program, tiling, inputs, multiprocessors=2):
    """The outputs. Every other byte of their buffers must still be poison."""
    launch, resets = step_of(program, tiling, multiprocessors)
    cleared = {each.address.buffer.name: np.full(each.size, each.byte, np.uint8) for each in resets}
    outcome = emulate(Cubin.parse(generate(program, tiling).image), [launch], inputs | cleared)
    outputs = []
    for view, buffer in zip(views_of(program)[3:], buffers_of(program)[3:], strict=True):
        array = outcome[buffer.name].copy()
        outputs.append(values(view.element, matrices(program, view, array)).astype(float))
        matrices(program, view, array)[...] = array[-1]
        assert (array.view(np.uint8) == 0xFF).all(), "something is stored outside an output"
    return outputs


def expected(program, inputs):
    """The sums in float64, and the scalar functions as their formulas have them."""
    q, k, v = (
        values(view.element, matrices(program, view, array)).astype(float)
        for view, array in zip(views_of(program), inputs.values(), strict=False)
    )
    scores = _applied(program.score, Element.F32, q @ k.swapaxes(-1, -2))
    if program.diagonal is not None:
        scores = np.where(np.tri(program.queries, program.keys, program.diagonal, bool), scores, -np.inf)
    top = scores.max(axis=-1, keepdims=True)
    weights = np.exp2(program.rate * (scores - top))
    mass, total = weights.sum(axis=-1, keepdims=True), weights @ v
    return [
        _applied(each.function, each.view.element, top, top, mass, total[..., : each.view.columns])
        for each in program.outputs
    ]


def verdicts(program, tiling, contracts=CONTRACTS, image=None):
    (function,) = Cubin.parse(image or generate(program, tiling).image).functions
    subject = Subject(decode_kernel(function), premises=Premises(varied=VARIED))
    return judge(subject, contracts, [step_of(program, tiling).launch])


def _applied(function, element, *leaves):
    leaves = np.broadcast_arrays(*leaves)
    with np.errstate(all="ignore"):
        (bits,) = evaluate(
            Formula((function,)), [each.astype(np.float32).ravel().view(np.uint32) for each in leaves]
        )
    result = bits.astype(f"u{element.size}").view(storage_type(element))
    return values(element, result).astype(float).reshape(leaves[0].shape)
