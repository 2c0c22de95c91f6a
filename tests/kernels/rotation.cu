// The threads of a block of 1,024 pass values round, by another distance on each trip.
// A trip is four events a thread. The one numbered `careless` lacks the barrier after its read.
extern "C" __global__ void __launch_bounds__(1024) rotation(int *out, const int *in, int steps, int careless) {
  __shared__ int ring[1024];
  int value = in[threadIdx.x];
#pragma unroll 1
  for (int k = 0; k < steps; k++) {
    ring[threadIdx.x] = value;
    __syncthreads();
    value += ring[(threadIdx.x + k + 1) % 1024];
    if (k != careless) __syncthreads();
  }
  out[threadIdx.x] = value;
}
