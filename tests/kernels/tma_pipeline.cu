// A warp-specialized product: one thread feeds two stages by TMA, and a warpgroup multiplies them.
// Block 160. a is 64 rows and b is 16, of f16, in boxes 64 wide with the 128-byte swizzle.
// Only tma_pipeline_ok is correct. Each of the others lacks one wait.
enum { OK, NO_WAIT_FOR_DATA, EARLY_RELEASE, NO_WAIT_FOR_STORE };
typedef unsigned u32;
typedef unsigned long long u64;
struct alignas(64) TensorMap { u64 words[16]; };
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define TOTALS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
constexpr u32 A_BYTES = 64 * 128, STAGE_BYTES = 80 * 128;

__device__ void await(u32 bar, u32 parity) {
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}" ::"r"(bar), "r"(parity));
}
__device__ void load(u32 target, const TensorMap &map, int column, u32 bar) {
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, 0}], [%3];"
      ::"r"(target), "l"(&map), "r"(column), "r"(bar));
}
__device__ u64 describe(u32 address) { return (address >> 4 & 0x3FFF) | 64ull << 32 | 1ull << 62; }

template <int Mode> __device__ void body(float *out, const TensorMap &a, const TensorMap &b, int steps) {
  __shared__ __align__(1024) float memory[2 * STAGE_BYTES / 4 + 8];
  u32 t = threadIdx.x, stages = __cvta_generic_to_shared(memory), full = stages + 2 * STAGE_BYTES, empty = full + 16;
  if (t == 0)
    for (int i = 0; i < 4; ++i) PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(full + 8 * i));
  __syncthreads();
  if (__shfl_sync(~0u, t / 128, 0)) {
    if (t > 128) return;
#pragma unroll 1
    for (int k = 0; k < steps; ++k) {
      u32 stage = stages + k % 2 * STAGE_BYTES, bar = full + k % 2 * 8;
      await(empty + k % 2 * 8, k / 2 % 2 ^ 1);
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "n"(STAGE_BYTES));
      load(stage, a, 64 * k, bar);
      load(stage + A_BYTES, b, 64 * k, bar);
    }
    return;
  }
  float d[8] = {};
#pragma unroll 1
  for (int k = 0; k < steps; ++k) {
    u32 stage = stages + k % 2 * STAGE_BYTES;
    if (Mode != NO_WAIT_FOR_DATA || k < steps - 1) await(full + k % 2 * 8, k / 2 % 2);
    PTX("wgmma.fence.sync.aligned;" : TOTALS :);
    for (int byte = 0; byte < 128; byte += 32)
      PTX("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 1, 1, 1, 0, 0;"
          : TOTALS : "l"(describe(stage + byte)), "l"(describe(stage + A_BYTES + byte)));
    PTX("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned %0;" ::"n"(Mode == EARLY_RELEASE ? 2 : 1));
    // One thread speaks for the warpgroup: its wait covers the products of all four warps.
    if (t == 0 && k > 0) PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(empty + (k - 1) % 2 * 8));
  }
  PTX("wgmma.wait_group.sync.aligned 0;" : TOTALS :);
  PTX("bar.sync 1, 128;" ::);
  for (int i = 0; i < 8; ++i) memory[(t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8) * 16 + i / 4 * 8 + t % 4 * 2 + i % 2] = d[i];
  PTX("fence.proxy.async; bar.sync 1, 128;" ::);
  if (t == 0) {
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 4096; cp.async.bulk.commit_group;" ::"l"(out), "r"(stages));
    if (Mode != NO_WAIT_FOR_STORE) PTX("cp.async.bulk.wait_group.read 0;" ::);
    PTX("st.volatile.shared.u32 [%0], 0; cp.async.bulk.wait_group 0;" ::"r"(stages));
  }
}

#define KERNEL(name, mode) \
  extern "C" __global__ void __launch_bounds__(160) name( \
      float *out, const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, int steps) { \
    body<mode>(out, a, b, steps); \
  }
KERNEL(tma_pipeline_ok, OK)
KERNEL(tma_pipeline_no_wait_for_data, NO_WAIT_FOR_DATA)
KERNEL(tma_pipeline_early_release, EARLY_RELEASE)
KERNEL(tma_pipeline_no_wait_for_store, NO_WAIT_FOR_STORE)
