// One kernel for each way in which code names a position or is launched, all safe to run: runnable.json.
// Each writes its whole output, never as all ones, and the result does not depend on the order of warps.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__device__ __noinline__ unsigned mix(unsigned x, unsigned rounds) {
  while (rounds--) x = (x ^ x >> 7) * 0x9e3779b1u + rounds;
  return x;
}
__device__ __noinline__ unsigned mix_twice(unsigned x) { return x & 4 ? mix(x, 3) : mix(mix(x, 1), x & 3); }

// Nested calls, from several sites, on divergent paths.
KERNEL calls(const unsigned *in, unsigned *out) {
  unsigned x = in[THREAD];
  x = x & 1 ? mix_twice(x) : mix(x, x % 5) + 1;
  out[THREAD] = (mix_twice(x) ^ mix(THREAD, 2)) >> 1;
}

__device__ __noinline__ unsigned paths(unsigned right, unsigned down) {
  return right && down ? paths(right - 1, down) + paths(right, down - 1) : 1;
}

// Lattice paths, at most seven calls deep.
KERNEL recursion(const unsigned *in, unsigned *out) { out[THREAD] = paths(in[THREAD] & 3, in[THREAD] % 5); }

// Tiny and wide operands send most lanes into the slow subroutines.
KERNEL division(const float *in, float *narrow, double *wide, unsigned long long *whole) {
  float x = in[2 * THREAD], y = 1.5f + in[2 * THREAD + 1];
  float tiny = THREAD % 3 ? x * 1e-39f : x;
  double tinier = THREAD % 3 ? x * 1e-310 : x;
  narrow[2 * THREAD] = tiny / y;
  narrow[2 * THREAD + 1] = sqrtf(fabsf(tiny)) + sinf(x * 1e9f);
  wide[2 * THREAD] = tinier / y;
  wide[2 * THREAD + 1] = sqrt(fabs(tinier));
  unsigned long long bits = __float_as_uint(x);
  whole[THREAD] = (bits << THREAD % 31) / (__float_as_uint(y) >> THREAD % 23);
}

// More live values than registers.
KERNEL __maxnreg__(24) spills(const unsigned *in, unsigned *out, int rounds) {
  unsigned v[36];
#pragma unroll
  for (int i = 0; i < 36; i++) v[i] = in[THREAD + i];
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 36; i++) v[i] = v[i] * (v[(i + 11) % 36] | 1) + round;
#pragma unroll
  for (int i = 0; i < 36; i++) out[THREAD * 36 + i] = v[i] >> 1;
}

// Collectives under masks that only the run knows, reached by the two sides of a branch.
KERNEL collectives(const unsigned *in, unsigned *out) {
  __shared__ unsigned short halves[128];
  unsigned v = in[THREAD], odd = __ballot_sync(~0u, v & 1);
  halves[threadIdx.x] = 0;
  __syncthreads();
  if (v & 1) v = __shfl_sync(odd, v, __ffs(odd) - 1) + __reduce_add_sync(odd, v);
  else v = __match_any_sync(~odd, v & 6) ^ __ballot_sync(~odd, v & 8);
  // The whole warp meets from two places, which takes the slow path.
  if (odd >> (threadIdx.x + 1) % 32 & 1) v = __shfl_xor_sync(~0u, v * 3, 1) + in[v & 127];
  else v = __shfl_xor_sync(~0u, v ^ in[v & 63], 1) * 5;
  v += atomicCAS(&halves[threadIdx.x], (unsigned short)0, (unsigned short)v);
  __syncwarp();
  out[THREAD] = (v + halves[threadIdx.x ^ 1] + __shfl_xor_sync(~0u, v, 5)) >> 1;
}

// Two indirect branches with their tables, one of them in a loop.
KERNEL jump_tables(const unsigned *in, unsigned *out, int rounds) {
  unsigned v = in[THREAD] * 2654435761u;
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
    asm volatile("{ turn: .branchtargets A, B, C, D, E; brx.idx %1, turn;\n"
                 "A: mad.lo.u32 %0, %0, %0, 7; bra DONE;\n"
                 "B: brev.b32 %0, %0; bra DONE;\n"
                 "C: xor.b32 %0, %0, 0x5a5a5a5a; bra DONE;\n"
                 "D: shf.l.wrap.b32 %0, %0, %0, 9; bra DONE;\n"
                 "E: add.u32 %0, %0, 12345;\nDONE: }"
                 : "+r"(v) : "r"((v >> 8) % 5));
  asm volatile("{ last: .branchtargets A, B, A, C; brx.idx %1, last;\n"
               "A: shr.u32 %0, %0, 1; bra DONE;\n"
               "B: popc.b32 %0, %0; bra DONE;\n"
               "C: and.b32 %0, %0, 0xffff;\nDONE: }"
               : "+r"(v) : "r"(v >> 4 & 3));
  out[THREAD] = v;
}

// Calls that leave the kernel, in a loop and in a callee.
__device__ __noinline__ void say(unsigned v) { printf("thread %u ends with %u\n", THREAD, v); }
KERNEL printing(const unsigned *in, unsigned *out) {
  unsigned v = in[THREAD];
  for (unsigned step = 0; step < THREAD % 3; step++) {
    v = mix(v, 1) >> 1;
    if (THREAD % 32 == 5) printf("thread %u, step %u: %u and %.2f\n", THREAD, step, v, v / 7.0);
  }
  if (THREAD % 32 == 9) say(v);
  out[THREAD] = v;
}

// Reverses a block's input through 96 KB of dynamic shared memory.
KERNEL big_shared(const unsigned *in, unsigned *out, int count) {
  extern __shared__ unsigned staged[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = in[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = staged[count - 1 - i];
}

// Each block reads the shared memory of the next one in its cluster.
KERNEL clustered(const unsigned *in, unsigned *out) {
  __shared__ unsigned mine[128];
  cg::cluster_group cluster = cg::this_cluster();
  mine[threadIdx.x] = in[THREAD];
  cluster.sync();
  out[THREAD] = cluster.map_shared_rank(mine, (cluster.block_rank() + 1) % cluster.num_blocks())[threadIdx.x];
  cluster.sync();
}

// Reverses the input across a grid-wide barrier. It needs a cooperative launch.
KERNEL whole_grid(const unsigned *in, unsigned *staged, unsigned *out) {
  staged[THREAD] = in[THREAD];
  cg::this_grid().sync();
  out[THREAD] = staged[gridDim.x * blockDim.x - 1 - THREAD];
}

// A producer that lets its programmatic dependent start early, and that dependent.
KERNEL producer(const unsigned *in, unsigned *out) {
  asm volatile("griddepcontrol.launch_dependents;");
  out[THREAD] = mix(in[THREAD], 500) >> 1;
}
KERNEL dependent(const unsigned *in, unsigned *out) {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  out[THREAD] = in[THREAD] / 2;
}
