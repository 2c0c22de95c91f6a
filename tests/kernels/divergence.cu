// Control flow, data of the module's own, and the driver's services, all safe to run: divergence.json.
// No result depends on the order of threads.
#define KERNEL extern "C" __global__ void
#define BLOCK (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z))
#define THREAD (BLOCK * blockDim.x * blockDim.y * blockDim.z + threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))

// Nested loops that threads leave in every way, and a shuffle that needs them together again.
KERNEL loops(const unsigned *in, unsigned *out) {
  unsigned v = in[THREAD], sum = 0;
  for (unsigned i = 0; i < v % 7; i++) {
    if (in[i + v] % 5 == 0) continue;
    for (unsigned j = 0; j < 6; j++) {
      unsigned w = in[sum % 64 + j];
      if (w % 11 == 0) goto done;
      if (w % 3 == 0) break;
      sum += w / (i + 1);
    }
    out[THREAD] = sum ^= i << 8;
  }
  sum += in[sum % 32];
done:
  out[THREAD] = sum + __shfl_xor_sync(~0u, sum, 1);
}

// The lanes of one warp wait for each other's turn, and the blocks share the lock too.
KERNEL spin_lock(const unsigned *in, volatile unsigned *state) {
  if (THREAD % 5) return;
  while (atomicCAS((unsigned *)state, 0, 1)) {}
  __threadfence();
  state[1] = state[1] + in[THREAD];
  __threadfence();
  atomicExch((unsigned *)state, 0);
}

// Each thread waits for the one after it, so the order of the code is the wrong one to run them in.
KERNEL relay(const unsigned *in, unsigned *out) {
  __shared__ volatile unsigned baton[41];
  baton[threadIdx.x] = 0, baton[40] = 1;
  __syncthreads();
  while (!baton[threadIdx.x + 1]) {}
  out[THREAD] = baton[threadIdx.x] = baton[threadIdx.x + 1] + in[THREAD];
}

// A barrier that the two sides of a branch reach apart, and one after some threads have left.
KERNEL split_barriers(const unsigned *in, unsigned *out) {
  __shared__ unsigned seen[96];
  unsigned v = in[THREAD];
  if (v & 1) {
    seen[threadIdx.x] = in[v];
    asm volatile("barrier.sync 1, 96;" ::: "memory");
    v = seen[95 - threadIdx.x] * 3;
  } else {
    seen[threadIdx.x] = v * v;
    asm volatile("barrier.sync 1, 96;" ::: "memory");
    v = in[seen[(threadIdx.x + 32) % 96] % 100];
  }
  out[THREAD] = v;
  if (threadIdx.x >= 40) return;
  out[THREAD] += __syncthreads_count(v & 1);
}

// Each eight lanes work under a mask of their own, for a time of their own.
KERNEL tiles(const unsigned *in, unsigned *out) {
  unsigned v = in[THREAD], mask = 0xffu << (threadIdx.x & 24);
  for (unsigned round = 0; round <= in[THREAD / 8] % 3; round++)
    v = __reduce_add_sync(mask, v) % 97 + __shfl_down_sync(mask, v, 1, 8) + __popc(__ballot_sync(mask, v & 1) & mask);
  out[THREAD] = v + __reduce_max_sync(__match_any_sync(~0u, v & 3), v);
}

__device__ __noinline__ unsigned twice(unsigned x) { return 2 * x; }
__device__ __noinline__ unsigned square(unsigned x) { return x * x; }
__device__ unsigned (*in_memory[2])(unsigned) = {twice, square};
__constant__ unsigned (*in_bank[2])(unsigned) = {square, twice};
__constant__ unsigned short primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ unsigned offsets[4] = {10, 20, 30, 40}, *volatile second = offsets + 1, counted;
__device__ const unsigned short *volatile any_table;

// Function pointers, variables and constants, also through generic addresses. It runs twice.
KERNEL module_data(const unsigned *in, unsigned *out) {
  unsigned v = in[THREAD];
  any_table = primes;
  atomicAdd(&counted, 1);
  __syncthreads();
  out[THREAD] = in_memory[v & 1](v) + in_bank[v >> 1 & 1](primes[v & 7]) + second[v % 3] + any_table[v >> 4] + counted;
}

struct Shape { __device__ virtual unsigned area(unsigned side) { return side * side; } };
struct Triangle : Shape { __device__ unsigned area(unsigned side) override { return side * side / 2; } };

KERNEL heap(const unsigned *in, unsigned *out) {
  Shape *shape = in[THREAD] & 1 ? new Shape : new Triangle;
  out[THREAD] = shape->area(in[THREAD]);
  delete shape;
}

KERNEL formats(const unsigned *in, unsigned *out) {
  int v = in[THREAD] - 64;
  if (THREAD > 3) return;
  out[THREAD] = printf("%5d|%-4u|%#x|%o|%c|%hd|%lld|%llx|%s|%6.2s|%+.3f|%e|%g|100%%\n", v, v & 63, v | 1, v, 'a' + THREAD,
                       (short)(v * 1000), v * 10000000000ll, (long long)v, "text", "text", v / 8.0, v * 1e10, v / 1e7);
}

#define SPECIAL(name) asm volatile("mov.u32 %0, %%" name ";" : "=r"(*out++));
#define AXES(name) SPECIAL(name ".x") SPECIAL(name ".y") SPECIAL(name ".z")

KERNEL specials(unsigned *out) {
  out += THREAD * 34;
  AXES("tid") AXES("ntid") AXES("ctaid") AXES("nctaid")
  AXES("clusterid") AXES("nclusterid") AXES("cluster_ctaid") AXES("cluster_nctaid")
  SPECIAL("cluster_ctarank") SPECIAL("cluster_nctarank") SPECIAL("dynamic_smem_size") SPECIAL("total_smem_size")
  SPECIAL("laneid") SPECIAL("lanemask_eq") SPECIAL("lanemask_lt") SPECIAL("lanemask_le")
  SPECIAL("lanemask_gt") SPECIAL("lanemask_ge")
}
