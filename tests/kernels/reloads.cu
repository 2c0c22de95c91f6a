// Reloads and needless stores for `forward-loads`, in one block of 64. What is named kept_ must stay as it is.
#define KERNEL(name) extern "C" __global__ void name(int* a, int* b, int* c, int n)
#define SHARED __shared__ int s[64]; int t = threadIdx.x

KERNEL(own_cell) {
  SHARED;
  s[t] = a[t];
  __syncthreads();
  c[t] = s[t ^ 1] * 3 + s[t];
}

KERNEL(only_own_cell) {
  SHARED;
  s[t] = a[t] * 5;
  __syncthreads();
  c[t] = s[t];
}

KERNEL(peer_twice) {
  SHARED;
  s[t] = a[t];
  __syncthreads();
  b[t] = s[63 - t];
  __syncthreads();
  c[t] = s[63 - t] + 1;
}

KERNEL(overwritten) {
  SHARED;
  s[t] = a[t];
  __syncthreads();
  s[t] = b[t];
  __syncthreads();
  c[t] = s[t ^ 32];
}

KERNEL(narrower) {
  SHARED;
  s[t] = a[t] * 0x01020304;
  __syncthreads();
  c[t] = ((signed char*)s)[4 * t + 1] + ((unsigned short*)s)[2 * t + 1] + s[t ^ 1];
}

KERNEL(wider) {
  __shared__ __align__(8) int s[128];
  int t = threadIdx.x;
  s[2 * t] = a[t];
  __syncthreads();
  s[2 * t + 1] = b[t];
  __syncthreads();
  int2 both = ((int2*)s)[t];
  c[t] = both.x - both.y;
}

KERNEL(in_a_loop) {
  SHARED;
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    s[t] = a[t] + i;
    __syncthreads();
    sum = sum * 3 + s[t] - s[t ^ 7];
    __syncthreads();
  }
  c[t] = sum;
}

KERNEL(global_across_a_barrier) {
  int t = threadIdx.x;
  c[t] = t * n;
  __syncthreads();
  c[64 + t] = c[t] + c[t ^ 1];
}

// Only a promise keeps b off a.
KERNEL(other_pointer) {
  int t = threadIdx.x;
  a[t] = t * n;
  b[t] = 7;
  c[t] = a[t];
}

KERNEL(kept_peer_writes) {
  SHARED;
  s[t] = a[t];
  __syncthreads();
  if (t == n) s[9] = s[8];
  __syncthreads();
  c[t] = s[t];
}

KERNEL(kept_peer_writes_global) {
  int t = threadIdx.x;
  c[t] = t;
  __syncthreads();
  c[t ^ 32] += n;
  __syncthreads();
  c[64 + t] = c[t];
}

KERNEL(kept_lane_writes_global) {
  int t = threadIdx.x;
  c[t] = t;
  __syncwarp();
  c[t ^ 1] += n;
  __syncwarp();
  c[64 + t] = c[t];
}

// Lanes in lockstep, with nothing in the code to show it.
KERNEL(kept_volatile_tag) {
  __shared__ volatile int s[64];
  int t = threadIdx.x, bin = t & 32 | a[t] & 31;
  s[bin] = t;
  c[t] = s[bin] == t;
}

KERNEL(kept_written_in_a_later_trip) {
  SHARED;
  s[t] = a[t];
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    __syncthreads();
    sum = sum * 3 + s[t];
    __syncthreads();
    s[t ^ 1] = sum;
  }
  c[t] = sum;
}

KERNEL(kept_atomic_between) {
  SHARED;
  s[t] = a[t];
  __syncthreads();
  atomicAdd(s + (b[t] & 63), 1);
  __syncthreads();
  c[t] = s[t];
}

// The two warps meet at different barriers, so the write of one lies between the other's accesses.
KERNEL(kept_barriers_out_of_step) {
  __shared__ int s[32];
  int t = threadIdx.x;
  if (t < 32) {
    s[t] = a[t];
    asm volatile("barrier.sync 0;" ::: "memory");
    b[t] = s[t ^ 1];
    asm volatile("barrier.sync 1;" ::: "memory");
    asm volatile("barrier.sync 2;" ::: "memory");
    c[t] = s[t];
  } else {
    asm volatile("barrier.sync 0;" ::: "memory");
    asm volatile("barrier.sync 1;" ::: "memory");
    s[t - 32] = n;
    asm volatile("barrier.sync 2;" ::: "memory");
  }
}

// The first trip writes the cell, and the reload runs only after a later one.
KERNEL(kept_written_in_an_earlier_trip) {
  int* row = a + 2 * threadIdx.x;
  int i = 0;
  row[0] = -1;
#pragma unroll 1
  for (; i < (n & 1) + 1; i++) row[i] = i + n;
  if (i > 1) c[threadIdx.x] = row[0];
}

// One warp meets the other's barriers in a function.
__noinline__ __device__ void write_late(int* s) {
  __syncthreads();
  __syncthreads();
  s[threadIdx.x - 32] = 7;
  __syncthreads();
}

KERNEL(kept_barriers_in_a_function) {
  SHARED;
  if (t >= 32) return write_late(s);
  __syncthreads();
  s[t] = a[t];
  __syncthreads();
  __syncthreads();
  c[t] = s[t];
}

// The warps take the trips in turn, so they meet in different ones.
KERNEL(kept_barriers_in_other_trips) {
  SHARED;
#pragma unroll 1
  for (int i = 0; i < n - 3; i++) {
    if ((i ^ t / 32) & 1) continue;
    __syncthreads();
    int v = 0;
    if (i & 1) {
      __syncthreads();
      __syncthreads();
#pragma unroll 1
      for (int j = 0; j < n; j++) v += a[t + j];
      s[t - 32] = v;
      __syncthreads();
    } else {
      __syncthreads();
      s[t] = a[t];
      __syncthreads();
      __syncthreads();
      v = s[t];
#pragma unroll 1
      for (int j = 0; j < n - 3; j++) c[t + 64 * j] = v;
    }
  }
}
