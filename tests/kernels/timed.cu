// nvcc -arch=sm_90a -cubin -O3
// Kernels whose passes through a region can be counted by hand.
__device__ __noinline__ float squared(float x, int times) {
#pragma unroll 1
  for (int i = 0; i < times; i++) x = x * x * 0.5f + 0.25f;
  return x;
}

__device__ __noinline__ void leave_if(bool leaves) {
  if (leaves) asm volatile("exit;");
}

extern "C" {
// 64 dependent FFMAs, which take 4 cycles each.
__global__ void chain(float *y, float a, int trips) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int trip = 0; trip < trips; trip++) {
#pragma unroll
    for (int i = 0; i < 64; i++) x = x * a + a;
  }
  y[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// Thread t makes 3 outer trips, and t % 5 + t / 32 inner ones in each. Those from n on exit at once.
__global__ void nested(float *y, int outer, int n) {
  int t = threadIdx.x;
  if (t >= n) return;
  float x = t;
#pragma unroll 1
  for (int i = 0; i < outer; i++) {
#pragma unroll 1
    for (int j = 0; j < t % 5 + t / 32; j++) x = x * 0.5f + j;
    x += i;
  }
  y[blockIdx.x * blockDim.x + t] = x;
}

__global__ void calling(float *y, int times) { y[threadIdx.x] = squared(y[threadIdx.x], times) + squared(0.5f, times + 1); }

__global__ void leaving(float *y) {
  leave_if(y[threadIdx.x] > 0.5f);
  y[threadIdx.x] = 0;
}

__global__ void numbered(unsigned *y) {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned t = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, x = t;
#pragma unroll 1
  for (unsigned i = 0; i < t % 7; i++) x = x * x + 1;
  y[t] = x;
}

// A part of a warp exits, and the rest goes on to a barrier.
__global__ void reversed(float *y, int n) {
  __shared__ float tile[128];
  int t = threadIdx.x;
  if (t >= n) return;
  tile[t] = y[t];
  __syncthreads();
  y[t] = tile[n - 1 - t];
}

__global__ void scaled(float *y, const float *x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
__global__ void shifted(float *z, const float *y) { z[threadIdx.x] = y[threadIdx.x] + 1; }
__global__ void bare() {}
}
