"""What the emulator makes of kernels that no GPU should run: a missing wait shows, and a misuse is named."""

import numpy as np
import pytest

from sass2mlir.machine.errors import DeadlockError, FaultError, NoMeaningError
from tools.replay.hopper import synchronization, tensors
from tools.replay.hopper.arguments import case, launch, output
from tools.toolchain import KERNELS, compile_cubin

PLAIN_MAP = {"type": "u32", "dimensions": [16, 16], "box": [8, 8]}
# Each kernel runs one statement, with a barrier that expects two arrivals.
SNIPPETS = {
    "too_many": "mbarrier.arrive.shared.b64 _, [bar], 3;",
    "not_initialized": "mbarrier.arrive.shared.b64 _, [bar + 8];",
    "too_long": "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%0], 272, [bar];",
    "no_map": "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [tile];",
    "im2col": "cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group [%0, {0, 0, 0}], [tile];",
    "never_arrives": "barrier.cluster.wait;",
    "greedy": "setmaxnreg.inc.sync.aligned.u32 72;",
}
SNIPPET = """
extern "C" __global__ void __maxnreg__(64) {name}(unsigned *out) {{
  asm volatile("{{.shared .align 128 .b8 tile[512]; .shared .align 8 .b64 bar[2];"
               "mbarrier.init.shared.b64 [bar], 2; {statement}}}" :: "l"(out) : "memory");
  *out = 1;
}}
"""


@pytest.mark.parametrize("variant", ["ok", "no_wait_for_data", "early_release", "no_wait_for_store"])
def test_a_pipeline_is_right_only_with_all_its_waits(run, variant):
    outcome = run(synchronization.tma_pipeline(variant))
    a, b = (outcome[name].view(np.float16).astype(float).reshape(-1, 296) for name in "ab")
    assert np.allclose(outcome["out"].view(np.float32), (a @ b.T).ravel(), rtol=0, atol=1e-3) == (
        variant == "ok"
    )


@pytest.mark.parametrize("variant", ["ok", "bad"])
def test_a_product_reads_its_registers_until_it_is_waited_for(run, variant):
    outcome = run(synchronization.wgmma_in_flight(variant))
    # B is all ones, so each result is the sum of a row of A. Four lanes share two rows.
    rows = outcome["a"].view(np.float16).astype(float).reshape(4, 32, 4, 2, 2, 2).sum(axis=(0, 2, 3, 5))
    results = outcome["out"].view(np.float32).reshape(32, 4, 2, 2)
    assert np.allclose(results, rows[:, None, :, None], rtol=0, atol=1e-3) == (variant == "ok")


def test_missing_bytes_are_a_deadlock_that_counts_them(run):
    with pytest.raises(DeadlockError, match=r"threads 32-63 .* which is 0 arrivals and 128 bytes short"):
        run(synchronization.mbar_pipeline("bad_bytes"))


@pytest.mark.parametrize(
    ("launched", "complaint"),
    [
        (tensors.load(PLAIN_MAP, [0, 0, 0], 0), "its tensor map has 2 dimensions"),
        (tensors.load(PLAIN_MAP, [1, 0], 0), "starts at column 1, not at a multiple of 16 bytes"),
        (tensors.load(PLAIN_MAP, [0, 0], 64), "is not aligned to 128 bytes"),
        (tensors.load(PLAIN_MAP, [0, 0], 4096), "a shared access .* is out of bounds"),
        (tensors.store("store", PLAIN_MAP, [0, -1], 0), r"box starts at \[0, -1\], before its tensor"),
    ],
)
def test_a_wrong_box_is_a_fault(run, launched, complaint):
    with pytest.raises(FaultError, match=rf"thread \(0, 0, 0\), at .*UTMA.*{complaint}"):
        run(case("box", compile_cubin(KERNELS / "async_copies.cu"), launched))


@pytest.mark.parametrize(
    ("kernel", "error", "complaint"),
    [
        ("too_many", FaultError, "gets 3 arrivals, but waits for only 2"),
        ("not_initialized", FaultError, "the mbarrier at .* is not initialized"),
        ("too_long", FaultError, "a global access of 272 bytes .* is out of bounds"),
        ("no_map", FaultError, "the tensor map at .* is wrong: a row of the box has 1 bytes"),
        ("im2col", NoMeaningError, r"UTMASTG with \.IM2COL"),
        ("never_arrives", DeadlockError, "wait for the cluster's barrier"),
        ("greedy", DeadlockError, "wait for the pool to let them have 72 registers"),
    ],
)
def test_a_misuse_is_named(run, kernel, error, complaint):
    source = "".join(SNIPPET.format(name=name, statement=statement) for name, statement in SNIPPETS.items())
    launched = launch(kernel, 1, output("out", 64) | {"fill": "zero"}, blocks=2, is_cluster=True)
    with pytest.raises(error, match=complaint):
        run(case(kernel, compile_cubin(source), launched))
