// Kernels whose branches and shared addresses depend on data. Block 64.
// Each `_ok` is correct for all data. A `_bad_CONTRACT` breaks that contract for some.
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(64) name(int *p, int n)
#define T threadIdx.x

template <bool Clears, unsigned Mask> __device__ void histogram(int *p, int n) {
  __shared__ int bins[64];
  if (Clears) bins[T] = 0;
  __syncthreads();
#pragma unroll 1
  for (int i = T; i < n; i += 64) atomicAdd(&bins[p[i] & Mask], 1);
  __syncthreads();
  p[T] = bins[T];
}
KERNEL(histogram_ok) { histogram<true, 63>(p, n); }
KERNEL(histogram_bad_footprint) { histogram<true, 127>(p, n); }
KERNEL(uncleared_bad_footprint) { histogram<false, 63>(p, n); }

// ptxas makes this atomic a loop of a plain load and a compare-and-swap.
KERNEL(float_sum_ok) {
  __shared__ float sums[8];
  if (T < 8) sums[T] = 0;
  __syncthreads();
  atomicAdd(&sums[p[T] & 7], (float)p[T + 64]);
  __syncthreads();
  p[T] = sums[T & 7];
}

template <unsigned Limit> __device__ void lookup(int *p) {
  __shared__ int table[64];
  if (T < 50) table[T] = p[T];
  __syncthreads();
  unsigned key = p[T + 64];
  p[T] = table[key % Limit] + (key < Limit ? table[key] : 0);
}
KERNEL(lookup_ok) { lookup<50>(p); }
KERNEL(lookup_bad_footprint) { lookup<51>(p); }

template <int Stride> __device__ void scatter(int *p) {
  __shared__ volatile int cells[4 * 64];
  for (int i = 0; i < 4; i++) cells[i * 64 + T] = 0;
  __syncthreads();
  cells[(p[T] & 3) * Stride + T] = T;
  __syncthreads();
  p[T] = cells[p[T + 64] & 255];
}
KERNEL(scatter_ok) { scatter<64>(p); }
KERNEL(scatter_bad_races) { scatter<63>(p); }

template <bool Syncs> __device__ void sort(int *p) {
  __shared__ int s[64];
  s[T] = p[T];
  __syncthreads();
  for (unsigned k = 2; k <= 64; k *= 2)
    for (unsigned j = k / 2; j; j /= 2) {
      unsigned other = T ^ j;
      if (other > T && (s[T] > s[other]) == !(T & k)) {
        int held = s[T];
        s[T] = s[other], s[other] = held;
      }
      if (Syncs || j != 32) __syncthreads();
    }
  p[T] = s[T];
}
KERNEL(sort_ok) { sort<true>(p); }
KERNEL(sort_bad_races) { sort<false>(p); }

KERNEL(search_ok) {
  __shared__ int s[64];
  s[T] = p[T];
  __syncthreads();
  int key = p[T + 64], at = 0;
  for (int step = 32; step; step /= 2)
    if (s[at + step] <= key) at += step;
  p[T] = at;
}

KERNEL(first_match_ok) {
  __shared__ int s[16];
  if (T < 16) s[T] = p[T];
  __syncthreads();
  int key = p[T + 64], i = 0;
#pragma unroll 1
  while (i < 16 && s[i] != key) i++;
  p[T] = i;
}

template <bool Same> __device__ void flag(int *p) {
  __shared__ volatile int found;
  if (T == 0) found = 0;
  __syncthreads();
  if (p[T] > 0) found = Same ? 1 : T;
  __syncthreads();
  p[T] = found;
}
KERNEL(flag_ok) { flag<true>(p); }
KERNEL(flag_bad_races) { flag<false>(p); }

template <unsigned Mask> __device__ void chosen(int *p) {
  __shared__ volatile int value;
  if ((T & Mask) == (p[0] & Mask)) value = p[T + 1];
  __syncthreads();
  p[T] = value;
}
KERNEL(chosen_ok) { chosen<63>(p); }
KERNEL(chosen_bad_races) { chosen<31>(p); }

template <bool Fills> __device__ void sides(int *p) {
  __shared__ volatile int s[64];
  if (p[T] > 0) s[T] = p[T + 64] / p[T];
  else if (Fills) s[T] = 0;
  __syncthreads();
  p[T] = s[63 - T];
}
KERNEL(sides_ok) { sides<true>(p); }
KERNEL(sides_bad_footprint) { sides<false>(p); }

template <bool Uniform> __device__ void maybe_sync(int *p) {
  if (p[Uniform ? 0 : T / 32] > 5) asm volatile("bar.sync 1, 64;" ::: "memory");
  __syncthreads();
  p[T + 64] = 1;
}
KERNEL(maybe_sync_ok) { maybe_sync<true>(p); }
KERNEL(maybe_sync_bad_barriers) { maybe_sync<false>(p); }

template <bool Syncs> __device__ void rare(int *p) {
  __shared__ volatile int s[64];
  s[T] = p[T];
  if (Syncs || p[100] != 0x12345) __syncthreads();
  p[T] = s[63 - T];
}
KERNEL(rare_ok) { rare<true>(p); }
KERNEL(rare_bad_races) { rare<false>(p); }

KERNEL(until_settled_ok) {
  __shared__ int s[64];
  int value = p[T], next;
  do {
    s[T] = value;
    __syncthreads();
    next = max(value, s[(T + 1) % 64]);
    bool changed = next != value;
    value = next;
    next = __syncthreads_or(changed);
  } while (next);
  p[T] = value;
}

// A scheduler hands out tiles through shared memory.
template <bool Syncs> __device__ void tiles(int *p, int n) {
  __shared__ volatile int tile, s[64];
  for (;;) {
    if (T == 0) tile = atomicAdd(p, 1);
    __syncthreads();
    int own = tile;
    if (own >= n) return;
    s[T] = p[own * 64 + T + 1];
    __syncthreads();
    p[own * 64 + T + 1] = s[63 - T];
    if (!Syncs) s[T] = 0;
  }
}
KERNEL(tiles_ok) { tiles<true>(p, n); }
KERNEL(tiles_bad_races) { tiles<false>(p, n); }

// The fault needs the seventh trip, or one block of many.
template <int Trip> __device__ void strided(int *p, int n) {
  __shared__ volatile int s[64];
#pragma unroll 1
  for (int i = blockIdx.x, trip = 0; i < n; i += gridDim.x, trip++) {
    s[T] = p[i * 64 + T];
    __syncthreads();
    p[i * 64 + T] = s[63 - T];
    if (Trip < 0 || trip != Trip) __syncthreads();
  }
}
KERNEL(strided_ok) { strided<-1>(p, n); }
KERNEL(strided_bad_races) { strided<6>(p, n); }

template <bool Guards> __device__ void ragged(int *p, int n) {
  __shared__ volatile int s[64];
  unsigned i = blockIdx.x * 64 + T;
  if (i < n) s[T] = p[i];
  __syncthreads();
  if (i + Guards < n && T < 63) p[i] = s[T + 1];
}
KERNEL(ragged_ok) { ragged<true>(p, n); }
KERNEL(ragged_bad_footprint) { ragged<false>(p, n); }

KERNEL(early_return_ok) {
  __shared__ volatile int s[64];
  if (T >= 40) return;
  s[T] = p[T];
  __syncthreads();
  p[T] = s[39 - T];
}

KERNEL(bypass_bad_barriers) {
  int value = p[T];
  if (T & 1) {
#pragma unroll 1
    for (int i = 0; i < n; i++) value = value * value + p[i];
    __syncthreads();
  }
  p[T] = value;
}

template <bool Whole> __device__ void halves(int *p) {
  __shared__ volatile int s[64];
  s[T] = p[T];
  __syncwarp(Whole ? ~0u : T & 16 ? 0xffff0000 : 0xffff);
  p[T] = s[T ^ 31];
}
KERNEL(halves_ok) { halves<true>(p); }
KERNEL(halves_bad_races) { halves<false>(p); }

__device__ __noinline__ void put(volatile int *cells, int at, int value) { cells[at] = value; }
template <bool Syncs> __device__ void generic(int *p, int n) {
  __shared__ int s[64];
  put(s, T, p[T]);
  put(p + 64, T, n);
  if (Syncs) __syncthreads();
  p[T] = s[63 - T];
}
KERNEL(generic_ok) { generic<true>(p, n); }
KERNEL(generic_bad_races) { generic<false>(p, n); }

// An argument decides which space a pointer is in.
template <bool Syncs> __device__ void either_space(int *p, int n) {
  __shared__ int s[64];
  volatile int *cells = n > 3 ? s : p + 64;
  cells[T] = p[T];
  if (Syncs) __syncthreads();
  p[T] = cells[63 - T];
}
KERNEL(either_space_ok) { either_space<true>(p, n); }
KERNEL(either_space_bad_races) { either_space<false>(p, n); }

// The compiler makes a chain of loops of this one.
template <bool Syncs> __device__ void unrolled(int *p, int n) {
  __shared__ volatile int s[64];
  int value = p[T];
  for (int i = 0; i < n; i++) {
    s[T] = value;
    __syncthreads();
    value += s[63 - T];
    if (Syncs) __syncthreads();
  }
  p[T] = value;
}
KERNEL(unrolled_ok) { unrolled<true>(p, n); }
KERNEL(unrolled_bad_races) { unrolled<false>(p, n); }

// Each trip may write the same unknown place again.
KERNEL(repeated_ok) {
  __shared__ volatile int s[4][64];
  unsigned row = p[0] & 3;
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    s[row][T] = i;
    __syncthreads();
    p[T + 1] += s[row][63 - T];
    __syncthreads();
  }
}

KERNEL(underrun_bad_footprint) {
  __shared__ volatile int s[64];
  s[(int)T - (n > -5)] = p[T];
}
