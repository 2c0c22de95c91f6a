"""Generated attention, whose producer tells the math warps what to do: as built, and with one fault each."""

from dataclasses import replace

import pytest

from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.concurrency.setting import generalized
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Outcome, Premises, Subject
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Binding, Sidecar, Source
from sass2mlir.tiles.generation.attention import Scheduler, Tiling, bind, generate, kernel
from sass2mlir.tiles.generation.attention.consumer import Consumer
from sass2mlir.tiles.generation.pipeline import Reader, Writer
from tests.support.tile_programs import attention

CONTRACTS = ("barriers", "races", "footprint")
TILING = Tiling(64, 32, Scheduler.DYNAMIC)


def launched(program, tiling):
    """The new launch, and the names of its arguments that a proof leaves open."""
    buffers = [Buffer(name, Element.U8, 1 << 24, Fill.ZERO) for name in "qkvol"]
    arguments = tuple(Argument(each.name, bytes(8), (Pointer(0, each),)) for each in buffers)
    source = Source("source", tuple(Parameter(8 * n, 8) for n in range(len(buffers))))
    new, workspace = bind(program, tiling)
    sidecar = Sidecar("", "", (), (Binding((source,), (), (new,), workspace),))
    (mapped,) = map_launches(sidecar, [Launch("source", (1, 1, 1), (1, 1, 1), arguments=arguments)])
    return mapped.steps[0].launch, sidecar.varied(new.kernel)


def verdicts(tiling):
    program = attention(causal=True)
    launch, varied = launched(program, tiling)
    built = decode_kernel(Cubin.parse(generate(program, tiling).image).functions[0])
    return judge(Subject(built, premises=Premises(varied=varied)), CONTRACTS, [launch])


@pytest.fixture
def uncached(monkeypatch):
    monkeypatch.setattr(kernel, "_generated", kernel._generated.__wrapped__)


@pytest.mark.parametrize("tiling", [TILING, Tiling(128, 32, Scheduler.STATIC)], ids=str)
def test_a_persistent_kernel_is_proved_for_any_sizes(tiling):
    found = verdicts(tiling)
    assert [each.outcome for each in found.values()] == [Outcome.PROVED] * len(CONTRACTS), found
    assert found["footprint"].coverage == "STRICT"


def release_early(self):
    self._v.release()
    self._code.emit("wgmma.wait_group.sync.aligned", 0)


@pytest.mark.parametrize(
    ("owner", "method", "fault"),
    [
        (Writer, "await_earlier_stages", lambda self: None),  # shows in a block's second tile
        (Writer, "post", lambda self, ticket: None),  # and this after its last
        (Reader, "release", Reader.advance),
        (Consumer, "_finish_totals", release_early),
    ],
    ids=["Q is overwritten", "no last ticket", "no release", "V is released before its drain"],
)
def test_a_fault_of_the_pipeline_is_found(owner, method, fault, monkeypatch, uncached):
    monkeypatch.setattr(owner, method, fault)
    found = verdicts(TILING)
    assert Outcome.VIOLATED in [each.outcome for each in found.values()], found


def test_launches_share_a_proof_just_if_they_differ_in_what_it_leaves_open():
    (short, varied), (long, _) = (launched(attention(batch=32, queries=n), TILING) for n in (512, 1024))
    assert short != long and generalized(short, varied) == generalized(long, varied)
    assert generalized(short, ()) != generalized(long, ())
    other_box = replace(launched(attention(batch=32), replace(TILING, keys=48))[0], kernel=short.kernel)
    assert generalized(short, varied).arguments != generalized(other_box, varied).arguments
