// Bulk and tensor copies, prefetches and reductions. Every block has 128 threads.
typedef unsigned u32;
typedef unsigned long long u64;
struct alignas(64) TensorMap { u64 words[16]; };
struct Corner { int at[5]; };
struct Job { Corner corner; u32 rank, bytes, shift; };  // `shift` is where in the tile the box lies
struct Operands { uint4 *out; TensorMap map; };
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define SIGNAL ".mbarrier::complete_tx::bytes"
constexpr int CHUNKS = 256;  // of 16 bytes, in a tile

__device__ u32 shared(const void *p) { return (u32)__cvta_generic_to_shared(p); }
__device__ u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
__device__ void cluster_sync() { PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::); }
__device__ void drain() { PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::); }

// Shared memory whose swizzle pattern starts afresh, with a barrier that waits for one thread and its bytes.
struct Tile {
  uint4 *chunks;
  u32 start, bar;
  __device__ Tile(const uint4 *contents, u32 bytes) {
    __shared__ __align__(1024) uint4 memory[CHUNKS + 1];
    chunks = memory, start = shared(memory), bar = shared(memory + CHUNKS);
    for (int i = 0; i < CHUNKS; i += 128)
      chunks[i + threadIdx.x] = contents ? contents[i + threadIdx.x] : uint4{0xEEEEEEEE, 0xEEEEEEEE, 0xEEEEEEEE, 0xEEEEEEEE};
    if (threadIdx.x == 0)
      PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes));
    PTX("fence.proxy.async;" ::);
    cluster_sync();
  }
  // It gives up in the end, so that a wrong count cannot hang a GPU.
  __device__ void await() const {
    u32 done = 0;
#pragma unroll 1
    for (int tries = 0; tries < 1 << 18 && !done; ++tries)
      PTX("{.reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
          : "=r"(done) : "r"(bar));
  }
  // The token of one more arrival follows the chunks: it shows the phase, and that the bytes added up.
  __device__ void save(uint4 *out) const {
    await();
    out += (CHUNKS + 1) * blockIdx.x;
    for (int i = 0; i < CHUNKS; i += 128) out[i + threadIdx.x] = chunks[i + threadIdx.x];
    cluster_sync();
    if (threadIdx.x == 0) {
      u64 token;
      PTX("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(bar));
      out[CHUNKS] = {u32(token >> 32)};
    }
  }
};

// A cluster of 2: from global memory, to both blocks at once, from block to block, and back out in two groups.
extern "C" __global__ void bulk_copies(uint4 *out, uint4 *copies, const uint4 *in) {
  u32 rank = blockIdx.x;
  Tile tile(in + CHUNKS * rank, 48 + 2 * 512 + 272);
  if (threadIdx.x == 0) {
    u64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    PTX("cp.async.bulk.prefetch.L2.global [%0], 256;" ::"l"(in));
    PTX("cp.async.bulk.shared::cluster.global" SIGNAL ".L2::cache_hint [%0], [%1], 48, [%2], %3;"
        ::"r"(tile.start + 16), "l"(in + 101 + rank), "r"(tile.bar), "l"(policy));
    PTX("cp.async.bulk.shared::cluster.global" SIGNAL ".multicast::cluster [%0], [%1], 512, [%2], 3;"
        ::"r"(tile.start + 1024 + 528 * rank), "l"(in + 7 + 300 * rank), "r"(tile.bar));
    PTX("cp.async.bulk.shared::cluster.shared::cta" SIGNAL " [%0], [%1], 272, [%2];"
        ::"r"(in_block(tile.start + 2560, 1 - rank)), "r"(tile.start + 3072), "r"(in_block(tile.bar, 1 - rank)));
    tile.await();
    for (int half = 0; half < 2; ++half)
      PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 2048; cp.async.bulk.commit_group;"
          ::"l"(copies + CHUNKS * rank + 128 * half), "r"(tile.start + 2048 * half));
    PTX("cp.async.bulk.wait_group.read 1;" ::);
    tile.chunks[0] = {};  // the first group has read it
    PTX("cp.async.bulk.wait_group 0;" ::);
  }
  __syncthreads();
  tile.save(out);
}

// Each of 24 forms reduces the start of the tile into its own part of `targets`.
#define TO_GLOBAL(form) \
  PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group." form " [%0], [%1], %2;" ::"l"(targets), "r"(tile.start), "r"(bytes)); \
  targets += bytes / 16
extern "C" __global__ void bulk_reductions(uint4 *targets, const uint4 *in, u32 bytes) {
  Tile tile(in, 0);
  if (threadIdx.x) return;
  TO_GLOBAL("add.u32"); TO_GLOBAL("add.s32"); TO_GLOBAL("add.u64"); TO_GLOBAL("add.f32"); TO_GLOBAL("add.f64");
  TO_GLOBAL("add.noftz.f16"); TO_GLOBAL("add.noftz.bf16"); TO_GLOBAL("inc.u32"); TO_GLOBAL("dec.u32");
  TO_GLOBAL("min.u32"); TO_GLOBAL("min.s32"); TO_GLOBAL("min.u64"); TO_GLOBAL("min.s64"); TO_GLOBAL("min.f16");
  TO_GLOBAL("max.u32"); TO_GLOBAL("max.s32"); TO_GLOBAL("max.u64"); TO_GLOBAL("max.s64"); TO_GLOBAL("max.f16");
  TO_GLOBAL("min.bf16"); TO_GLOBAL("max.bf16"); TO_GLOBAL("and.b32"); TO_GLOBAL("or.b64"); TO_GLOBAL("xor.b32");
  drain();
}

// A cluster of 2. Each block reduces its last 256 bytes into 12 parts of the other's tile.
#define TO_PEER(form) \
  PTX("cp.reduce.async.bulk.shared::cluster.shared::cta" SIGNAL "." form " [%0], [%1], 256, [%2];" \
      ::"r"(target), "r"(tile.start + 3840), "r"(in_block(tile.bar, 1 - blockIdx.x))); \
  target += 256
extern "C" __global__ void peer_reductions(uint4 *out, const uint4 *in) {
  Tile tile(in + CHUNKS * blockIdx.x, 12 * 256);
  if (threadIdx.x == 0) {
    u32 target = in_block(tile.start, 1 - blockIdx.x);
    TO_PEER("add.u32"); TO_PEER("add.s32"); TO_PEER("add.u64"); TO_PEER("min.u32"); TO_PEER("min.s32"); TO_PEER("max.u32");
    TO_PEER("max.s32"); TO_PEER("inc.u32"); TO_PEER("dec.u32"); TO_PEER("and.b32"); TO_PEER("or.b32"); TO_PEER("xor.b32");
  }
  tile.save(out);
}

// In these, %0 is the box in shared memory, %1 the barrier, %2 the map, and the corner follows.
#define WITH_BOX(text) \
  PTX(text ::"r"(tile.start + job.shift), "r"(tile.bar), "l"(map), "r"(job.corner.at[0]), "r"(job.corner.at[1]), \
      "r"(job.corner.at[2]), "r"(job.corner.at[3]), "r"(job.corner.at[4]))
#define BY_RANK(before, between, after) \
  if (job.rank == 1) WITH_BOX(before ".1d" between "[%2, {%3}]" after); \
  if (job.rank == 2) WITH_BOX(before ".2d" between "[%2, {%3, %4}]" after); \
  if (job.rank == 3) WITH_BOX(before ".3d" between "[%2, {%3, %4, %5}]" after); \
  if (job.rank == 4) WITH_BOX(before ".4d" between "[%2, {%3, %4, %5, %6}]" after); \
  if (job.rank == 5) WITH_BOX(before ".5d" between "[%2, {%3, %4, %5, %6, %7}]" after)

extern "C" __global__ void tensor_load(uint4 *out, const __grid_constant__ TensorMap given, Job job) {
  const TensorMap *map = &given;
  Tile tile(nullptr, job.bytes);
  if (threadIdx.x == 0) {
    PTX("prefetch.tensormap [%0];" ::"l"(map));
    BY_RANK("cp.async.bulk.prefetch.tensor", ".L2.global ", ";");
    BY_RANK("cp.async.bulk.tensor", ".shared::cluster.global" SIGNAL " [%0], ", ", [%1];");
  }
  tile.save(out);
}

// `how` is 0 to store, or else add, min, max, inc, dec, and, or, xor. All but the first two take rank 2.
#define REDUCE(code, form) \
  if (how == code) WITH_BOX("cp.reduce.async.bulk.tensor.2d.global.shared::cta." form ".bulk_group [%2, {%3, %4}], [%0];")
extern "C" __global__ void tensor_store(const uint4 *in, const __grid_constant__ TensorMap given, Job job, u32 how) {
  const TensorMap *map = &given;
  Tile tile(in, 0);
  if (threadIdx.x) return;
  if (how == 0) { BY_RANK("cp.async.bulk.tensor", ".global.shared::cta.bulk_group ", ", [%0];"); }
  if (how == 1) { BY_RANK("cp.reduce.async.bulk.tensor", ".global.shared::cta.add.bulk_group ", ", [%0];"); }
  REDUCE(2, "min"); REDUCE(3, "max"); REDUCE(4, "inc"); REDUCE(5, "dec"); REDUCE(6, "and"); REDUCE(7, "or"); REDUCE(8, "xor");
  drain();
}

// A cluster of 4, and a box of 1,024 bytes. Each block sends its own rows to all but its next neighbour.
extern "C" __global__ void tensor_multicast(const __grid_constant__ Operands operands) {
  u32 rank = blockIdx.x;
  Tile tile(nullptr, 3 * 1024);
  if (threadIdx.x == 0)
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global" SIGNAL ".multicast::cluster [%0], [%1, {0, %2}], [%3], %4;"
        ::"r"(tile.start + 1024 * rank), "l"(&operands.map), "r"(8 * rank), "r"(tile.bar),
        "h"((unsigned short)(15 ^ 1 << (rank + 1) % 4)));
  tile.save(operands.out);
}

// The kernel writes its own map, of 72 x 5 x 3 halves in rows of 80, and loads a box that overhangs it.
#define REPLACE(field, value) PTX("tensormap.replace.tile." field ".shared::cta.b1024.b32 [%0], " value ";" ::"r"(draft))
extern "C" __global__ void tensor_built(uint4 *out, TensorMap *map, const void *in) {
  __shared__ __align__(128) u32 words[32];
  u32 draft = shared(words);
  Tile tile(nullptr, 64 * 4 * 2);
  if (threadIdx.x < 32) {
    words[threadIdx.x] = 0;
    __syncwarp();
    if (threadIdx.x == 0) {
      PTX("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;" ::"r"(draft), "l"(in));
      PTX("tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, 160;" ::"r"(draft));
      PTX("tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 1, 800;" ::"r"(draft));
      REPLACE("rank", "2"); REPLACE("elemtype", "6"); REPLACE("swizzle_mode", "2"); REPLACE("fill_mode", "1");
      REPLACE("global_dim", "0, 72"); REPLACE("global_dim", "1, 5"); REPLACE("global_dim", "2, 3");
      REPLACE("box_dim", "0, 32"); REPLACE("box_dim", "1, 4"); REPLACE("box_dim", "2, 2");
      REPLACE("element_stride", "0, 1"); REPLACE("element_stride", "1, 1"); REPLACE("element_stride", "2, 1");
    }
    __syncwarp();
    PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
        ::"l"(map), "r"(draft));
    PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map));
    __syncwarp();
    if (threadIdx.x == 0) {
      Job job = {{48, 2, 1}, 3, 0, 512};
      WITH_BOX("cp.async.bulk.tensor.3d.shared::cluster.global" SIGNAL " [%0], [%2, {%3, %4, %5}], [%1];");
    }
  }
  __syncthreads();
  tile.save(out);
  if (threadIdx.x == 0) map->words[0] = 0;  // the address differs from run to run
}
