// Attention with mma.sync on [batch, length, heads, DEPTH] tensors, small enough to recover in seconds.
// Macros choose the variant. Those under "No program says this" must be refused.

#ifndef DEPTH
#define DEPTH 64
#endif
#ifndef WARPS
#define WARPS 1
#endif
#ifndef GROUP  // query heads to a key head
#define GROUP 1
#endif
#ifdef BF16
#define TYPE "bf16"
#else
#define TYPE "f16"
#endif

typedef unsigned short Half;
constexpr int ROWS = 16 * WARPS, KEYS = 16, PITCH = DEPTH + 8, STAGES = 2;
#define INFINITY __int_as_float(0x7f800000)

__device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// Rows past the end become zeros.
template <int COUNT> __device__ void copy_rows(Half (*to)[PITCH], const Half *from, int stride, int left) {
#pragma unroll
  for (int first = 0; first < COUNT * DEPTH / 8; first += 32 * WARPS) {
    int row = (first + threadIdx.x) / (DEPTH / 8), column = (first + threadIdx.x) % (DEPTH / 8) * 8;
    if (row < COUNT)
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&to[row][column])),
                   "l"(from + (long long)row * stride + column), "r"(row < left ? 16 : 0));
  }
}

template <bool TRANSPOSED> __device__ void load_tiles(unsigned (&x)[4], const Half *row) {
  if (TRANSPOSED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(shared_address(row)) : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(shared_address(row)) : "memory");
}

__device__ void multiply(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ unsigned pack(float low, float high) {
  unsigned pair;
  asm("cvt.rn." TYPE "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ float score(float product, int query, int key, int queries, int keys, float scale) {
  float value = product * scale;
#ifdef EXACT_TANH  // with a branch on the data, as libdevice has it
  value *= 1.0f / CAP;
  if (fabsf(value) < 0.25f) {
    asm volatile("");
    value = fmaf(value * value * value, fmaf(value * value, 2.0f / 15, -1.0f / 3), value);
  } else {
    float power = __expf(fminf(2 * fabsf(value), 40.0f));
    value = copysignf(1 - __fdividef(2, power + 1), value);
  }
  value *= CAP;
#elif defined(CAP)
  asm("tanh.approx.f32 %0, %1;" : "=f"(value) : "f"(value * (1.0f / CAP)));
  value *= CAP;
#endif
  bool is_seen = key < keys;
#ifdef CAUSAL
  is_seen &= key <= query + keys - queries;
#endif
  // No program says this.
#ifdef ALIBI
  value -= 0.125f * (query - key);
#endif
#ifdef WINDOW
  is_seen &= key > query - WINDOW || key < KEYS;
#endif
#ifdef HOLE
  is_seen &= key != HOLE;
#endif
#ifdef ODD_HEAD
  value *= blockIdx.y == ODD_HEAD ? 2.0f : 1.0f;
#endif
  return is_seen ? value * 1.442695f : -INFINITY;
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
    attention(const Half *q, const Half *k, const Half *v, Half *o, float *lse, int queries, int keys, float scale) {
  __shared__ __align__(16) Half q_tile[ROWS][PITCH], k_tiles[STAGES][KEYS][PITCH], v_tiles[STAGES][KEYS][PITCH];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first = blockIdx.x * ROWS;
  int stride = gridDim.y * DEPTH, key_stride = stride / GROUP;
  long long start = ((long long)blockIdx.z * queries + first) * stride + blockIdx.y * DEPTH;
  long long key_start = (long long)blockIdx.z * keys * key_stride + blockIdx.y / GROUP * DEPTH;
  k += key_start, v += key_start;
  int end = keys;
#ifdef CAUSAL
  end = min(keys, first + ROWS + keys - queries);
#endif

  copy_rows<ROWS>(q_tile, q + start, stride, queries - first);
  copy_rows<KEYS>(k_tiles[0], k, key_stride, keys);
  copy_rows<KEYS>(v_tiles[0], v, key_stride, keys);
  asm volatile("cp.async.commit_group;");

  float top[2] = {-INFINITY, -INFINITY}, mass[2] = {}, total[DEPTH / 8][4] = {};
  int own = first + warp * 16 + lane / 4;
#pragma unroll 1
  for (int at = 0, stage = 0; at < end; at += KEYS, stage ^= 1) {
#ifndef NO_WAIT
    asm volatile("cp.async.wait_group 0;" ::: "memory");
#endif
#ifndef NO_BARRIER
    __syncthreads();
#endif
    k += KEYS * key_stride, v += KEYS * key_stride;
    if (at + KEYS < end) {
      copy_rows<KEYS>(k_tiles[stage ^ 1], k, key_stride, keys - at - KEYS);
      copy_rows<KEYS>(v_tiles[stage ^ 1], v, key_stride, keys - at - KEYS);
    }
    asm volatile("cp.async.commit_group;");

    float scores[2][4] = {};
    unsigned a[4], b[4];
#pragma unroll
    for (int depth = 0; depth < DEPTH; depth += 16) {
      load_tiles<false>(a, &q_tile[warp * 16 + lane % 16][depth + lane / 16 * 8]);
      load_tiles<false>(b, &k_tiles[stage][lane % 8 + lane / 16 * 8][depth + lane / 8 % 2 * 8]);
      multiply(scores[0], a, b[0], b[1]), multiply(scores[1], a, b[2], b[3]);
    }
#pragma unroll
    for (int half = 0; half < 2; half++) {
      float weights[4], next = top[half];
#pragma unroll
      for (int n = 0; n < 4; n++) {
        int key = at + n / 2 * 8 + lane % 4 * 2 + n % 2;
        weights[n] = score(scores[n / 2][half * 2 + n % 2], own + half * 8, key, queries, keys, scale);
        next = fmaxf(next, weights[n]);
      }
      next = fmaxf(next, __shfl_xor_sync(~0u, next, 1));
      next = fmaxf(next, __shfl_xor_sync(~0u, next, 2));
      float fade = exp2f(top[half] - next);
      top[half] = next, mass[half] *= fade;
#pragma unroll
      for (int n = 0; n < 4; n++) mass[half] += weights[n] = exp2f(weights[n] - next);
      a[half] = pack(weights[0], weights[1]), a[half + 2] = pack(weights[2], weights[3]);
#ifdef LAZY_TRIP
      if (at == LAZY_TRIP * KEYS) fade = 1;
#endif
#pragma unroll
      for (int n = 0; n < DEPTH / 8; n++) total[n][half * 2] *= fade, total[n][half * 2 + 1] *= fade;
    }
#pragma unroll
    for (int n = 0; n < DEPTH / 8; n += 2) {
      load_tiles<true>(b, &v_tiles[stage][lane % 16][n * 8 + lane / 16 * 8]);
      multiply(total[n], a, b[0], b[1]), multiply(total[n + 1], a, b[2], b[3]);
    }
  }

#pragma unroll
  for (int half = 0; half < 2; half++) {
    mass[half] += __shfl_xor_sync(~0u, mass[half], 1);
    mass[half] += __shfl_xor_sync(~0u, mass[half], 2);
    int query = own + half * 8;
    float inverse = 1.0f / mass[half];
    if (query < queries) {
      unsigned *row = (unsigned *)(o + start + (long long)(query - first) * stride);
#pragma unroll
      for (int n = 0; n < DEPTH / 8; n++)
        row[n * 4 + lane % 4] = pack(total[n][half * 2] * inverse, total[n][half * 2 + 1] * inverse);
      if (lane % 4 == 0)
        lse[(blockIdx.z * gridDim.y + blockIdx.y) * queries + query] = (top[half] + __log2f(mass[half])) * 0.6931472f;
    }
  }
}
