// Kernels whose costs can be counted by hand, for `sass2mlir profile`. All are safe to run: profiled.json.
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define STEP __device__ __forceinline__

// One warp's tile. Accesses are volatile, so that each stays one instruction, in the order written.
struct Tile {
  unsigned base, sum = 0;
  STEP Tile() {
    __shared__ __align__(1024) unsigned words[1024];
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < 1024; i += 32) words[i] = i;
    __syncthreads();
    base = (unsigned)__cvta_generic_to_shared(words);
  }
  template <int Bytes> STEP void load(unsigned element, bool active = true) {
    unsigned at = base + element * Bytes, a = 0, b = 0, c = 0, d = 0;
    if (!active) return;
    if (Bytes == 1) asm volatile("ld.volatile.shared.u8 %0, [%1];" : "=r"(a) : "r"(at));
    if (Bytes == 4) asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(a) : "r"(at));
    if (Bytes == 8) asm volatile("ld.volatile.shared.v2.u32 {%0,%1}, [%2];" : "=r"(a), "=r"(b) : "r"(at));
    if (Bytes == 16)
      asm volatile("ld.volatile.shared.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(at));
    sum += a + b + c + d;
  }
  template <int Bytes> STEP void store(unsigned element, bool active = true) {
    unsigned at = base + element * Bytes;
    if (!active) return;
    if (Bytes == 4) asm volatile("st.volatile.shared.u32 [%0], %1;" ::"r"(at), "r"(element));
    if (Bytes == 8) asm volatile("st.volatile.shared.v2.u32 [%0], {%1,%1};" ::"r"(at), "r"(element));
    if (Bytes == 16) asm volatile("st.volatile.shared.v4.u32 [%0], {%1,%1,%1,%1};" ::"r"(at), "r"(element));
  }
};

KERNEL words(unsigned *out) {
  Tile tile;
  unsigned t = threadIdx.x;
  tile.load<4>(t);
  tile.load<4>(t * 2);
  tile.load<4>(t * 32);
  tile.load<4>(t * 33);
  tile.load<4>(0);
  tile.load<4>(t / 8 * 32);
  tile.load<4>(t * 32, t < 5);
  tile.load<1>(t);
  tile.load<1>(t * 64);
  __syncthreads();
  tile.store<4>(t * 4);
  tile.store<4>(7);
  out[t] = tile.sum;
}

template <int Bytes, bool Stores> STEP void wide(unsigned *out) {
  Tile tile;
  unsigned t = threadIdx.x, row = 128 / Bytes;
  auto access = [&](unsigned element, bool active = true) {
    if (Stores) tile.store<Bytes>(element, active);
    else tile.load<Bytes>(element, active);
  };
  access(t);                           // contiguous
  access(t * 2);                       // every other
  access(t * row);                     // one column
  access(0);                           // one address
  access(t / 2);                       // neighbours agree
  access(t / 4 * 2 + t % 2);           // lanes two apart agree
  access(t % row);                     // each phase reads the same row
  access(t % 4);                       // few addresses, and no pairs
  access(t / 2 * 2);                   // pairs, over every other
  access(t / 2 * row);                 // pairs, down one column
  access(t < 16 ? t / 2 : t);          // pairs in one half only
  access(t < 16 ? t / 2 : t / 4 * 2 + t % 2);  // each half pairs its own way
  access(t / row + t % row * (32 / row));      // even over the warp, and not within a phase
  access(t, t < 8);
  access(t, t < 16);
  access(t, t % 8 == 0);
  access(t / 2, t % 2 == 0);
  access(t, t == 3);
  out[t] = tile.sum;
}
KERNEL load64(unsigned *out) { wide<8, false>(out); }
KERNEL load128(unsigned *out) { wide<16, false>(out); }
KERNEL store64(unsigned *out) { wide<8, true>(out); }
KERNEL store128(unsigned *out) { wide<16, true>(out); }

KERNEL matrices(unsigned *out) {
  Tile tile;
  unsigned t = threadIdx.x, a, b, c, d;
  const unsigned rows[] = {t * 16, t * 128, t * 128 + t % 8 * 16, t * 32, 0};
#pragma unroll
  for (unsigned row : rows) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(tile.base + row) : "memory");
    tile.sum += a + b + c + d;
  }
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(a) : "r"(tile.base + t * 64) : "memory");
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1,%1};" ::"r"(tile.base + t * 128), "r"(a) : "memory");
  out[t] = tile.sum;
}

KERNEL atomics(unsigned *out) {
  __shared__ unsigned counts[1024];
  unsigned t = threadIdx.x;
  counts[t] = counts[t * 32] = 0;
  __syncthreads();
  unsigned sum = atomicAdd(&counts[t], t) + atomicAdd(&counts[t * 32], t) + atomicExch(&counts[t / 4], t);
  atomicOr(&out[t * 8], sum | 0xffff);
}

STEP void await_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

KERNEL copies(const uint4 *in, unsigned *out) {
  Tile tile;
  unsigned t = threadIdx.x;
  auto from = [&](unsigned i) { return __cvta_generic_to_global(in + i); };
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile.base + t * 16), "l"(from(t)) : "memory");
  await_copies();
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile.base + t * 128), "l"(from(t)) : "memory");
  await_copies();
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(tile.base + t * 8), "l"(from(t * 2)) : "memory");
  await_copies();
  tile.load<4>(t);
  out[t] = tile.sum;
}

template <int Bytes, bool Cached> STEP void gather(const char *in, unsigned *out) {
  Tile tile;
  unsigned t = threadIdx.x, row = 128 / Bytes;
  auto copy = [&](unsigned to, unsigned from) {
    unsigned at = tile.base + to * Bytes;
    auto source = __cvta_generic_to_global(in + from * Bytes);
    if (Cached) asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(at), "l"(source), "n"(Bytes) : "memory");
    else asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at), "l"(source) : "memory");
    await_copies();
  };
  copy(t, t);
  copy(t, t + 1);               // over the end of a line
  copy(t, t * 2);               // from every other
  copy(t, t * row);             // from a line each
  copy(t, 0);                   // from one address
  copy(t, t / 4 * row + t % 4); // from short rows
  copy(t ^ t / 8, t);           // swizzled
  copy(t * 2, t);               // to every other
  copy(t * row, t);             // to one column
  tile.load<4>(t);
  out[t] = tile.sum;
}
KERNEL gather32(const char *in, unsigned *out) { gather<4, true>(in, out); }
KERNEL gather64(const char *in, unsigned *out) { gather<8, true>(in, out); }
KERNEL gather128(const char *in, unsigned *out) { gather<16, true>(in, out); }
KERNEL bypass128(const char *in, unsigned *out) { gather<16, false>(in, out); }

KERNEL strides(const volatile float *in, const float4 *quads, float *out) {
  unsigned t = THREAD;
  float sum = in[t];
  sum += in[t + 1];
  sum += in[t * 2];
  sum += in[t * 8];
  sum += in[0];
  float4 quad = quads[t];
  out[t] = sum + quad.x + quad.y + quad.z + quad.w;
}

// Lane n of every warp makes n % 4 + 1 inner trips in each of `rounds` outer ones.
KERNEL loops(float *out, unsigned rounds) {
  float x = THREAD;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; round++) {
#pragma unroll 1
    for (unsigned trip = 0; trip <= threadIdx.x % 4; trip++) x = __sinf(x) + __cosf(x);
    __syncwarp();
    x *= 1.5f;
  }
  out[THREAD] = x;
}

// Forty running values in 24 registers.
extern "C" __global__ void __maxnreg__(24) spills(const float *in, float *out, unsigned rounds) {
  float x[40];
#pragma unroll
  for (int i = 0; i < 40; i++) x[i] = in[i * 32 + threadIdx.x];
#pragma unroll 1
  for (unsigned round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 40; i++) x[i] = x[i] * x[(i + 7) % 40] * 0.5f + x[(i + 13) % 40] * 0.25f;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 40; i++) sum += x[i];
  out[THREAD] = sum;
}
