// Masked kernels for `full-tile`. Each takes two inputs, an output and a length.
#define KERNEL(name, In, Out) extern "C" __global__ void name(const In* a, const In* b, Out* c, int n)
#define EACH(count) _Pragma("unroll") for (int k = 0; k < count; k++)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

// No __restrict__, so each store comes before the next load. One vector's alignment settles the overlap.
KERNEL(shorts, short, short) {
  int base = THREAD * 8;
  EACH(8) if (base + k < n) c[base + k] = max(a[base + k], b[base + k]);
}

KERNEL(two_vectors, float, float) {
  int base = THREAD * 8;
  EACH(8) if (base + k < n) c[base + k] = a[base + k] - b[base + k];
}

// Its stores cover four times the bytes of its loads, so the test must ask about overlap.
KERNEL(widening, signed char, int) {
  int base = THREAD * 4;
  EACH(4) if (base + k < n) c[base + k] = (a[base + k] - 100) * (signed char)(b[base + k] * 3);
}

KERNEL(early_return, float, float) {
  unsigned i = THREAD;
  if (i >= (unsigned)n) return;
  c[i] = a[i] * b[i];
}

KERNEL(strided, float, float) {
  int base = blockIdx.x * blockDim.x * 4 + threadIdx.x;
  EACH(4) if (int i = base + k * blockDim.x; i < n) c[i] = a[i] + b[i];
}

KERNEL(long_index, float, float) {
  size_t base = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * 4;
  EACH(4) if (base + k < (size_t)n) c[base + k] = a[base + k] + b[base + k];
}

// Branches, BSSY and calls lie between the accesses.
KERNEL(quotients, float, float) {
  int base = THREAD * 4;
  EACH(4) if (base + k < n) c[base + k] = a[base + k] / b[base + k];
}

// The first block is not full either, and the loads that are aligned are not the lowest.
KERNEL(stencil, float, float) {
  int base = THREAD * 4;
  float v[6];
  EACH(6) v[k] = base + k - 1 >= 0 && base + k - 1 < n ? a[base + k - 1] : 0;
  EACH(4) if (base + k < n) c[base + k] = v[k] + v[k + 1] * v[k + 2];
}

// Twelve bytes a thread: adjacent, but aligned in every other thread at best.
KERNEL(triples, float, float) {
  int base = THREAD * 3;
  EACH(3) if (base + k < n) c[base + k] = a[base + k] + b[base + k];
}

// A barrier, a shuffle, and a guard that is no mask.
KERNEL(block_sums, int, int) {
  __shared__ int parts[32];
  int base = THREAD * 4, sum = 0;
  EACH(4) sum += base + k < n ? a[base + k] : 0;
  for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) c[blockIdx.x] = parts[0] + parts[blockDim.x / 32 - 1];
}

// Data decides whether one of the stores happens, and where another goes.
KERNEL(scattered, int, int) {
  int base = THREAD * 4;
  EACH(4) if (base + k < n && a[base + k] > 40) c[(base + k & ~3) + (b[base + k] & 3)] = a[base + k];
}

// There is no mask to remove, but there is something to merge.
KERNEL(whole_tiles, float, float) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * 2;
  float first = a[i], second = a[i + 1];
  c[i] = second, c[i + 1] = first;
}

// Neither guard is a mask.
KERNEL(unmasked, float, float) {
  if (a[THREAD] > 0) c[THREAD] = b[THREAD];
  if (threadIdx.x == 0) c[n] = 0;
}

// A matrix of n columns and n rows, in blocks of two dimensions.
KERNEL(matrix, short, short) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = THREAD * 4;
  EACH(4) if (row < n && column + k < n) c[row * n + column + k] = a[row * n + column + k] ^ b[row * n + column + k];
}
