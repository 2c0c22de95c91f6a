// Producers and consumers for `fuse`. Each reads x and writes y, with n elements in blocks of 128.
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* y, int n, float scale)
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(scaled) { if (THREAD < n) y[THREAD] = x[THREAD] * scale; }
KERNEL(clamped) { if (THREAD < n) y[THREAD] = fmaxf(__ldg(x + THREAD), scale - 2); }
KERNEL(quotient) { if (THREAD < n) y[THREAD] = scale / (x[THREAD] - 3); }
KERNEL(added_to) { if (THREAD < n) y[THREAD] += x[THREAD]; }

// Only some cells are written, so a consumer must load the others.
KERNEL(positives) { if (THREAD < n && x[THREAD] > 0) y[THREAD] = x[THREAD]; }

KERNEL(by_words) {
  if (4 * THREAD + 3 < n)
    for (int k = 0; k < 4; k++) y[4 * THREAD + k] = x[4 * THREAD + k] + k;
}

KERNEL(by_vectors) {
  if (4 * THREAD + 3 >= n) return;
  float4 v = ((const float4*)x)[THREAD];
  ((float4*)y)[THREAD] = make_float4(v.w, v.z * scale, v.y, v.x);
}

KERNEL(striding) {
  for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) y[i] = x[i] * scale + 1;
}

KERNEL(by_rows) {
  int row = THREAD / (n / 8), column = THREAD % (n / 8);
  if (row < 8) y[row * (n / 8) + column] = x[row * (n / 8) + column] + row;
}

// These read what other threads of their block wrote.
KERNEL(mirrored) { y[THREAD] = __ldg(x + (THREAD ^ 127)) + scale; }

KERNEL(less_the_first) {
  __shared__ float first;
  if (threadIdx.x == 0) first = x[THREAD];
  __syncthreads();
  y[THREAD] = x[THREAD] - first;
}

KERNEL(warp_sums) {
  extern __shared__ float lanes[];
  float v = x[THREAD];
  for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  lanes[threadIdx.x] = v + threadIdx.x;
  __syncwarp();
  y[THREAD] = lanes[threadIdx.x ^ 1];
}

// These touch what other blocks do.
KERNEL(smoothed) { if (THREAD > 0 && THREAD < n - 1) y[THREAD] = x[THREAD - 1] + x[THREAD] + x[THREAD + 1]; }
KERNEL(shifted) { if (THREAD < n - 1) y[THREAD + 1] = x[THREAD]; }
KERNEL(gathered) { if (THREAD < n) y[THREAD] = x[__float_as_int(y[THREAD]) & 255]; }
KERNEL(summed) { if (THREAD < n) atomicAdd(y + THREAD, x[THREAD]); }

// A thread that has gone on to the next kernel would never come to this barrier.
KERNEL(leaves_early) {
  __shared__ float s[128];
  if (THREAD >= n) return;
  s[threadIdx.x] = x[THREAD];
  __syncthreads();
  y[THREAD] = s[threadIdx.x] + s[0];
}

__device__ float bias;
KERNEL(with_a_variable) { if (THREAD < n) y[THREAD] = x[THREAD] + bias; }

KERNEL(fenced) {
  y[THREAD] = x[THREAD];
  __threadfence();
}

KERNEL(leaves_a_half_warp) {
  if (x[THREAD] < 0) return;
  y[THREAD] = __popc(__ballot_sync(THREAD & 16 ? 0xffff0000 : 0xffff, x[THREAD] < scale));
}

// So would one whose warp makes fewer trips. Where all make as many, none is missed.
#define TRIPS(name, count)                                         \
  KERNEL(name) {                                                   \
    __shared__ float s[128];                                       \
    float v = x[THREAD];                                           \
    _Pragma("unroll 1") for (int k = 0; k <= (count); k++) {       \
      s[threadIdx.x] = v;                                          \
      __syncthreads();                                             \
      v += s[threadIdx.x ^ 1];                                     \
      __syncthreads();                                             \
    }                                                              \
    y[THREAD] = v;                                                 \
  }
TRIPS(uneven_trips, threadIdx.x / 32)
TRIPS(even_trips, blockIdx.x % 3)
