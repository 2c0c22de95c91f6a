// C = A B with mma.sync, cp.async and masks, small enough to recover in seconds. Macros choose the variant.
// Those under "No program says this" must be refused.

#ifndef WARPS
#define WARPS 1
#endif
#ifdef BF16
#define TYPE "bf16"
#else
#define TYPE "f16"
#endif
#ifndef M_MAJOR  // of A; otherwise it is K-major
#define M_MAJOR 0
#endif
#ifndef N_MAJOR  // of B
#define N_MAJOR 0
#endif

typedef unsigned short Half;
#ifdef FP8  // e4m3 or e5m2. It is widened on its way into shared memory
typedef unsigned char Factor;
#define QUOTED(word) #word
#define WIDENING(format) "cvt.rn.f16x2." QUOTED(format) "x2 %0, %1;"
#else
typedef Half Factor;
#endif
constexpr int ROWS = 16 * WARPS, COLUMNS = 32, DEPTH = 32, STAGES = 2;

__device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// SIZE rows or columns of an operand, by DEPTH, as they lie in global memory. Beyond its ends are zeros.
template <int SIZE, bool ACROSS> struct Tile {
  static constexpr int HEIGHT = ACROSS ? DEPTH : SIZE, WIDTH = ACROSS ? SIZE : DEPTH;
  alignas(16) Half cells[HEIGHT][WIDTH + 8];

  __device__ void fill(const Factor *from, int first, int size, int start, int k) {
    int top = ACROSS ? start : first, left = ACROSS ? first : start;
    int height = ACROSS ? k : size, width = ACROSS ? size : k;
#pragma unroll
    for (int chunk = 0; chunk < HEIGHT * WIDTH / 8; chunk += 32 * WARPS) {
      int row = (chunk + threadIdx.x) / (WIDTH / 8), column = (chunk + threadIdx.x) % (WIDTH / 8) * 8;
      bool is_inside = top + row < height && left + column < width;
#ifdef FP8
      uint2 bytes = is_inside ? *(const uint2 *)(from + (long long)(top + row) * width + left + column) : uint2{};
      for (int pair = 0; pair < 4; pair++)
        asm(WIDENING(FP8) : "=r"(((unsigned *)&cells[row][column])[pair])
                          : "h"((Half)((pair < 2 ? bytes.x : bytes.y) >> pair % 2 * 16)));
#elif defined(UNALIGNED)
      for (int each = 0; each < 8; each++) {
        Half half = 0;
        asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.b16 %0, [%1]; }"
            : "+h"(half) : "l"(from + (long long)(top + row) * width + left + column + each), "r"((unsigned)is_inside));
        cells[row][column + each] = half;
      }
#else
      if (row < HEIGHT)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&cells[row][column])),
                     "l"(from + (long long)(top + row) * width + left + column), "r"(is_inside ? 16 : 0));
#endif
    }
  }

  // Sixteen by sixteen, as the first factor of an mma lies.
  __device__ void load(unsigned (&x)[4], int first, int start) const {
    int lane = threadIdx.x % 32, line = first + lane / 8 % 2 * 8, along = start + lane / 16 * 8;
    if (ACROSS)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                   : "r"(shared_address(&cells[along + lane % 8][line])) : "memory");
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                   : "r"(shared_address(&cells[line + lane % 8][along])) : "memory");
  }
};

__device__ void multiply(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ float widened(Half half) {
  float value;
  asm("cvt.f32." TYPE " %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

__device__ float finish(float sum, float scale, const float *bias, int row, int column) {
  sum *= scale;
#ifdef BIAS
  sum += bias[column];
#endif
#ifdef ROW_BIAS
  sum += bias[row];
#endif
#ifdef RELU
  sum = fmaxf(sum, 0.0f);
#endif
  // No program says this.
#ifdef UPPER
  if (column < row) sum *= 2;
#endif
#ifdef SHUFFLED_BIAS
  sum += bias[column ^ 8];
#endif
  return sum;
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
    gemm(const Factor *a, const Factor *b, Half *c, const float *bias, int m, int n, int k, float scale) {
  __shared__ Tile<ROWS, M_MAJOR> left[STAGES];
  __shared__ Tile<COLUMNS, N_MAJOR> right[STAGES];
  int first_row = blockIdx.x * ROWS, first_column = blockIdx.y * COLUMNS;
  a += (long long)blockIdx.z * m * k, c += (long long)blockIdx.z * m * n;  // the problems share B
  auto fill = [&](int stage, int start) {
    left[stage].fill(a, first_row, m, start, k);
    right[stage].fill(b, first_column, n, start, k);
    asm volatile("cp.async.commit_group;");
  };

  float sums[COLUMNS / 8][4] = {};
#ifdef STARTS_WITH_BIAS
  for (int index = 0; index < COLUMNS / 2; index++) {
    int column = first_column + index / 4 * 8 + threadIdx.x % 4 * 2 + index % 2;
    if (column < n) sums[index / 4][index % 4] = bias[column];
  }
#endif
  fill(0, 0);
#pragma unroll 1
  for (int start = 0, stage = 0; start < k; start += DEPTH, stage ^= 1) {
    asm volatile("cp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    if (start + DEPTH < k) fill(stage ^ 1, start + DEPTH);
    // No program says these.
#ifdef SKIP
    if (start == SKIP) continue;
#endif
#ifdef ODD_TILE
    if (blockIdx.y == ODD_TILE && start + DEPTH >= k) break;
#endif
#pragma unroll
    for (int along = 0; along < DEPTH; along += 16) {
      unsigned x[4], y[4];
      left[stage].load(x, threadIdx.x / 32 * 16, along);
#pragma unroll
      for (int column = 0; column < COLUMNS; column += 16) {
#ifdef CROSSED
        right[stage].load(y, column, along ^ 16);
#else
        right[stage].load(y, column, along);
#endif
        multiply(sums[column / 8], x, y[0], y[2]);
        multiply(sums[column / 8 + 1], x, y[1], y[3]);
      }
    }
  }

#pragma unroll
  for (int block = 0; block < COLUMNS / 8; block++)
#pragma unroll
    for (int half = 0; half < 2; half++) {
      int row = first_row + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + half * 8;
      int column = first_column + block * 8 + threadIdx.x % 4 * 2;
      if (row >= m || column >= n) continue;
      float low = finish(sums[block][2 * half], scale, bias, row, column);
      float high = finish(sums[block][2 * half + 1], scale, bias, row, column + 1);
#ifdef IN_PLACE
      low += widened(c[(long long)row * n + column]), high += widened(c[(long long)row * n + column + 1]);
#endif
      unsigned pair;
      asm("cvt.rn." TYPE "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#ifdef COLUMN_MAJOR  // of C
      c[(long long)column * m + row] = pair, c[(long long)(column + 1) * m + row] = pair >> 16;
#else
      *(unsigned *)&c[(long long)row * n + column] = pair;
#endif
    }
}
