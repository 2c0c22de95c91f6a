// Every form of mbarrier, within a block and across a cluster, and the register pool.
typedef unsigned u32;
typedef unsigned long long u64;
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

__device__ u32 shared(const void *p) { return (u32)__cvta_generic_to_shared(p); }
__device__ u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
__device__ void init(u32 bar, u32 count) { PTX("mbarrier.init.shared.b64 [%0], %1;" ::"r"(bar), "r"(count)); }
__device__ u32 has_passed(u32 bar, u32 parity) {
  u32 done;
  PTX("{.reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
      : "=r"(done) : "r"(bar), "r"(parity));
  return done;
}
// It gives up in the end, so that a wrong count cannot hang a GPU.
__device__ void await(u32 bar, u32 parity) {
#pragma unroll 1
  for (int tries = 0; tries < 1 << 20 && !has_passed(bar, parity); ++tries) {}
}
__device__ void cluster_sync() { PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::); }

// After each step, every thread notes the token's high word (the low one is not written), and two tests.
struct Diary {
  uint2 *next;
  u32 bar;
  __device__ void note(u64 token) {
    u32 passed;
    __syncwarp();
    PTX("{.reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
        : "=r"(passed) : "r"(bar), "l"(token));
    *next = {u32(token >> 32), 2 * passed + has_passed(bar, 0)};
    next += blockDim.x;
    __syncwarp();
  }
};
#define ARRIVE(form, count) \
  PTX("mbarrier." form ".shared.b64 %0, [%1], %2;" : "=l"(token) : "r"(bar), "r"(count)); diary.note(token)
#define ARRIVE_ONCE(form) PTX("mbarrier." form ".shared.b64 %0, [%1];" : "=l"(token) : "r"(bar)); diary.note(token)
#define BYTES(form, count) PTX("mbarrier." form ".shared.b64 [%0], %1;" ::"r"(bar), "r"(count)); diary.note(token)

// One warp at most, of which each `sharing` threads have a barrier. There are 24 steps.
extern "C" __global__ void barrier_steps(uint2 *out, u64 *words, u32 sharing, u32 many) {
  __shared__ u64 bars[32];
  u32 t = threadIdx.x, bar = shared(bars + t / sharing);
  Diary diary = {out + t, bar};
  u64 token = 0;
  if (t % sharing == 0) init(bar, (many + 7) * sharing);
  diary.note(token);
  ARRIVE_ONCE("arrive");
  ARRIVE("arrive", many);
  ARRIVE("arrive.noComplete", 2);
  BYTES("expect_tx", 48 + t);
  ARRIVE("arrive.expect_tx", 16);
  BYTES("complete_tx", 32);
  ARRIVE_ONCE("arrive_drop");
  ARRIVE("arrive_drop.noComplete", 1);
  ARRIVE("arrive_drop.expect_tx", 8);  // every arrival is in, but bytes are not
  BYTES("complete_tx", 40 + t);
  BYTES("complete_tx", 4096);  // ahead of their announcement
  ARRIVE("arrive", many + 3);
  ARRIVE("arrive.expect_tx", 4096);
  ARRIVE("arrive_drop", many);
  ARRIVE("arrive", 4);
  ARRIVE("arrive", 3);
  ARRIVE("arrive.expect_tx", 32000);
  BYTES("complete_tx", 32000);
  BYTES("complete_tx", 64);
  ARRIVE("arrive.noComplete", 1);
  BYTES("expect_tx", 64);
  ARRIVE("arrive", 3);
  ARRIVE("arrive", 4);
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 80;" ::"r"(bar));
  __syncwarp();
  // A barrier lives in a cache of its own, so a load sees its word only after this.
  if (t % sharing == 0) PTX("mbarrier.inval.shared.b64 [%0]; fence.proxy.async;" ::"r"(bar));
  __syncthreads();
  words[t] = *(volatile u64 *)(bars + t / sharing);
}

// Block 64. Each thread reads what another copied, and only the barriers say that it has come.
extern "C" __global__ void barrier_after_copies(u32 *out, const u32 *in) {
  __shared__ u32 tile[128];
  __shared__ u64 bars[2];
  u32 t = threadIdx.x, first = shared(bars), second = shared(bars + 1);
  if (t == 0) init(first, 64), init(second, 64);
  __syncthreads();
  PTX("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared(tile + t)), "l"(in + t));
  PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(first));
  PTX("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared(tile + 64 + t)), "l"(in + 64 + t));
  PTX("cp.async.mbarrier.arrive.shared.b64 [%0]; mbarrier.arrive.shared.b64 _, [%0];" ::"r"(second));
  await(first, 0);
  out[t] = tile[63 - t];
  await(second, 0);
  out[64 + t] = tile[127 - t];
}

#define TO_PEER ".shared::cluster.mbarrier::complete_tx::bytes"
#define REDUCE(row, form) \
  PTX("red.async.relaxed.cluster" TO_PEER form " [%0], %1, [%2];" ::"r"(narrow + 128 * row), "r"(v.x), "r"(full))

// Block 32. Each block stores and reduces into its neighbour's 640 words, which start as its part of `in`.
extern "C" __global__ void cluster_exchange(u32 *out, const u32 *in) {
  __shared__ __align__(16) u32 tile[640];
  __shared__ u64 bars[2];
  u32 t = threadIdx.x, next = (blockIdx.x + 1) % gridDim.x;
  for (int i = t; i < 640; i += 32) tile[i] = in[640 * blockIdx.x + i];
  if (t == 0) init(shared(bars), 32), init(shared(bars + 1), 96);
  PTX("fence.mbarrier_init.release.cluster;" ::);
  cluster_sync();
  uint4 v = ((const uint4 *)in)[160 * blockIdx.x + t];
  u64 pair = (u64)v.w << 32 | v.z;
  u32 peer = in_block(shared(tile), next), full = in_block(shared(bars), next), narrow = peer + 1024 + 4 * t;
  PTX("st.async.weak" TO_PEER ".v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
      ::"r"(peer + 16 * t), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "r"(full));
  PTX("st.async.weak" TO_PEER ".b64 [%0], %1, [%2];" ::"r"(peer + 512 + 8 * t), "l"(pair), "r"(full));
  PTX("red.async.relaxed.cluster" TO_PEER ".add.u64 [%0], %1, [%2];" ::"r"(peer + 768 + 8 * t), "l"(pair), "r"(full));
  PTX("st.async.weak" TO_PEER ".b32 [%0], %1, [%2];" ::"r"(narrow), "r"(v.y), "r"(full));
  REDUCE(1, ".add.u32"); REDUCE(2, ".min.u32"); REDUCE(3, ".max.u32"); REDUCE(4, ".min.s32"); REDUCE(5, ".max.s32");
  REDUCE(6, ".inc.u32"); REDUCE(7, ".dec.u32"); REDUCE(8, ".and.b32"); REDUCE(9, ".or.b32"); REDUCE(10, ".xor.b32");
  narrow = peer + 1024 + 4 * (t % 3);  // several threads to a word
  REDUCE(11, ".add.s32");
  PTX("mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%0], 80;" ::"r"(full));
  await(shared(bars), 0);
  for (int i = t; i < 640; i += 32) out[640 * blockIdx.x + i] = tile[i];
  PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(full + 8));
  PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0], 2;" ::"r"(full + 8));
  await(shared(bars + 1), 0);
  cluster_sync();
}

// Block 256. The first warpgroup can grow only once the second has shrunk.
extern "C" __global__ void __maxnreg__(64) register_pool(u32 *out, const u32 *in) {
  if (threadIdx.x < 128) {
    PTX("setmaxnreg.inc.sync.aligned.u32 88;" ::);
    out[threadIdx.x] = in[threadIdx.x] * 3;
  } else {
    out[threadIdx.x] = in[threadIdx.x] + 1;
    PTX("setmaxnreg.dec.sync.aligned.u32 40;" ::);
  }
}
