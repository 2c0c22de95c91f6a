"""Real kernels with one barrier, wait or fence taken out, and the tool that measures them."""

import functools

import pytest

from sass2mlir.contracts.verdict import Outcome
from sass2mlir.isa.operation import WORD_BYTES
from tools.concurrency import subjects
from tools.concurrency.proofs import proof
from tools.concurrency.redundancy import Fate, explained
from tools.concurrency.removals import removals, synchronizing, without
from tools.concurrency.scaling import events, looping
from tools.concurrency.trace import Trace
from tools.replay.hopper.arguments import launch, output
from tools.toolchain import ROOT, compile_cubin

ATTENTION = ROOT.parent / "shared/attention"
WORKLOADS = ("nbody", "sgemm", "conv9", "softmax")  # the others have no barrier
PIPELINES = ("handoff_ok", "mbar_pipeline_ok")  # their warps have roles, as in the vendors' kernels
# `python -m tools.concurrency removals` also takes those that are slower.
TRITON = ("triton_matmul", "triton_attention", "triton_mapped_matmul", "triton_mapped_attention")


@functools.cache
def subject(label):
    if label in PIPELINES:
        return looping(label, 5)
    if label.startswith("fa2"):
        family = subjects.flash_attention(ATTENTION) if ATTENTION.exists() else ()
    else:
        family = subjects.triton() if label.startswith("triton") else subjects.workloads()
    if not (by_label := {each.label: each for each in family}):
        pytest.skip("these kernels are not installed")
    return by_label[label]


@functools.cache
def removed(label):
    return list(removals(subject(label)))


@functools.cache
def traced(label):
    return Trace(subject(label), subject(label).kernel)


@pytest.mark.parametrize("label", [*WORKLOADS, "fa2_d128"])
def test_every_removal_is_caught(label):
    assert {each.fate for each in removed(label)} == {Fate.CAUGHT}


@pytest.mark.parametrize("label", TRITON)
def test_a_removal_from_triton_is_caught_or_has_a_reason(label):
    found = removed(label)
    assert [str(each) for each in found if each.fate in (Fate.UNKNOWN, Fate.UNEXPLAINED)] == []
    waits = ("SYNCS", "DEPBAR", "WARPGROUP")
    assert {each.fate for each in found if each.operation.opcode in waits} == {Fate.CAUGHT}


@pytest.mark.parametrize("label", TRITON)
def test_triton_keeps_its_distances(label):
    assert (
        subject(label).verdicts(subject(label).kernel, ("completion",))["completion"].outcome
        is Outcome.PROVED
    )


def test_an_mbarrier_in_used_memory_needs_the_fence_that_ptxas_adds():
    source = """extern "C" __global__ void k(int *out) {
      __shared__ __align__(8) volatile int s[64];
      s[threadIdx.x] = 1;
      __syncthreads();
      unsigned bar = __cvta_generic_to_shared((void *)s);
      if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(bar) : "memory");
    }"""
    reused = subjects.written("reused", compile_cubin(source), launch("k", 64, output("out", 64)))
    (fence,) = (each for each in removals(reused) if each.operation.opcode == "FENCE")
    assert fence.fate is Fate.CAUGHT
    assert "no proxy fence" in fence.reason


def test_the_copy_for_a_split_warp_is_named_as_trusted():
    source = """extern "C" __global__ void k(int *out) {
      __shared__ volatile int s[64];
      int v = out[threadIdx.x];
      if (threadIdx.x < 32) {
        #pragma unroll 1
        for (int i = 0; i < 4; i++)
          v += __shfl_xor_sync(~0u, v, 1) + __shfl_xor_sync(~0u, v * 3, 2) + __shfl_xor_sync(~0u, v * 5, 4);
      }
      s[threadIdx.x] = v;
      out[threadIdx.x] = s[threadIdx.x];
    }"""
    split = subjects.written("split", compile_cubin(source), launch("k", 64, output("out", 64)))
    assert "split-warps-do-the-same" in split.verdicts(split.kernel)["races"].trusted
    assert {each.fate for each in removals(split) if "COLLECTIVE" in each.operation.modifiers} == {
        Fate.ASSUMED
    }


@pytest.mark.parametrize("label", [*WORKLOADS, *PIPELINES, *TRITON])
def test_no_reason_would_excuse_a_removal_that_is_caught(label):
    """Else a hole in the checker could pass for redundancy."""
    kernel, excused = traced(label).kernel, []
    for each in removed(label):
        if each.fate is Fate.CAUGHT and each.operation.opcode != "WARPGROUP":
            index = each.offset // WORD_BYTES
            mutant = functools.partial(Trace, subject(label), without(kernel, index))
            excused.append(explained(traced(label), index, mutant)[0])
    assert set(excused) == {Fate.UNEXPLAINED}


@pytest.mark.parametrize("label", ["nbody", "sgemm", *TRITON])
def test_a_launch_has_four_trips(label):
    trace = traced(label)
    runs = (trace.runs.get(index, ()) for index in synchronizing(trace.kernel))
    assert max(sum(threads.first == 0 for threads, _ in each) for each in runs) >= subjects.TRIPS


def test_a_proof_falls_short_if_it_fails_or_is_stopped():
    assert proof(looping("rotation", 4)).is_met
    assert not proof(looping("rotation", 4, careless=1)).is_met
    assert proof(looping("rotation", 4), limit=0) == (f"{'rotation_4_-1':<24} stopped after 0 s", False)


def test_the_last_of_a_million_events_are_still_judged():
    """The last trip has nothing to race with."""
    careless = looping("rotation", 250, careless=248)
    assert events(careless) == 1024 * (4 * 250 - 1)
    assert careless.verdicts(careless.kernel)["races"].outcome is Outcome.VIOLATED
