"""TMA boxes, swizzles and matrix descriptors, against the frames of shared memory that they address."""

import pytest

from tests.support.checked import EXECUTING, failures, findings, violated
from tools.launch_files import launch_file_of
from tools.replay.hopper.arguments import launch, output, scalar
from tools.toolchain import KERNELS, compile_cubin

# One box goes to a frame of 8 rows of 128 bytes, and a product reads 32 bytes of each row.
SOURCE = """#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
struct alignas(64) TensorMap { unsigned long long words[16]; };
extern "C" __global__ void k(float *out, const __grid_constant__ TensorMap map, unsigned bytes,
                             unsigned shift, unsigned long long descriptor) {
  extern __shared__ __align__(1024) char memory[];
  unsigned bar = __cvta_generic_to_shared(memory), frame = bar + 1024;
  if (threadIdx.x == 0) {
    PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(bar));
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes));
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {0, 0}], [%2];" ::"r"(frame + shift), "l"(&map), "r"(bar));
  }
  __syncthreads();
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again;}" ::"r"(bar));
  float d[4] = {};
  PTX("wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(threadIdx.x), "l"(descriptor + (frame >> 4)));
  out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}"""
MODES = {0: 0, 128: 1, 64: 2, 32: 3}  # of a descriptor, by its swizzle


def operand(name, rows, swizzle=128):
    """Its box is as wide as its swizzle."""
    tensor = {"dimensions": [256, 256], "box": [(swizzle or 128) // 2, rows], "swizzle": swizzle}
    return {"name": name, "buffer": "f16", "count": 1 << 16, "fill": "zero", "tensor_map": tensor}


@pytest.fixture
def check(sass2mlir, tmp_path):
    def run(cubin, launched):
        (path := tmp_path / "launch.json").write_text(launch_file_of(launched))
        options = "--kernel", launched["kernel"], "--launch", path, "--contracts", EXECUTING
        return findings(sass2mlir, cubin, *options)

    return run


@pytest.fixture
def one_box(check):
    def run(rows=8, swizzle=128, shift=0, missing=0, read_as=None, start=0, first_line=0):
        mode = MODES[swizzle if read_as is None else read_as]
        descriptor = mode << 62 | first_line << 49 | 8 << 16 | start >> 4
        scalars = scalar("bytes", rows * (swizzle or 128) + missing), scalar("shift", shift)
        arguments = output("out", 128), operand("b", rows, swizzle), *scalars
        launched = launch("k", 128, *arguments, scalar("descriptor", descriptor, "u64"))
        return check(compile_cubin(SOURCE), launched | {"dynamic_shared": 2048})

    return run


@pytest.mark.parametrize("swizzle", MODES)
def test_a_box_and_a_descriptor_that_agree_are_proved(one_box, swizzle):
    assert not failures(one_box(swizzle=swizzle))


def test_a_swizzled_read_of_a_plain_copy_is_only_a_warning(one_box):
    """Its source may have been laid out beforehand."""
    found = one_box(swizzle=0, read_as=128)
    assert not failures(found)
    (warning,) = found["footprint"]["warnings"]
    assert "writes with none" in warning["reason"]


@pytest.mark.parametrize(
    ("change", "contract", "words"),
    [
        ({"rows": 9}, "footprint", "UTMALDG"),
        ({"shift": 128}, "footprint", "UTMALDG"),
        ({"swizzle": 32, "shift": 64, "start": 64}, "footprint", "no multiple of 128"),
        ({"rows": 7}, "footprint", "before anything has written there"),
        ({"start": 1024}, "footprint", "HGMMA"),
        ({"read_as": 64}, "footprint", "reads there with one of 64 bytes"),
        ({"read_as": 0}, "footprint", "reads there with no swizzle"),
        ({"swizzle": 32, "rows": 32, "read_as": 128}, "footprint", "with a swizzle of 32 bytes"),
        ({"first_line": 1}, "footprint", "out of phase"),
        ({"missing": 16}, "barriers", "it deadlocks"),
    ],
    ids=str,
)
def test_a_misfit_is_found(one_box, change, contract, words):
    finding = one_box(**change)[contract]
    assert finding["verdict"] == "violated", finding["reason"]
    assert words in finding["reason"]


@pytest.mark.parametrize(
    ("a", "b", "is_right"), [((64,), (16,), True), ((72,), (8,), False), ((128, 64), (16,), False)], ids=str
)
def test_the_boxes_of_a_pipeline_must_fit_their_stage_and_not_only_its_byte_count(check, a, b, is_right):
    arguments = output("out", 1024), operand("a", *a), operand("b", *b), scalar("steps", 4)
    found = check(compile_cubin(KERNELS / "tma_pipeline.cu"), launch("tma_pipeline_ok", 160, *arguments))
    assert not failures(found) if is_right else violated(found), failures(found)
