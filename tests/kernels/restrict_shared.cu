// With -DPROMISE=__restrict__, which is false here, the second load is dropped and a stale value crosses the
// barriers. That build has no race, so only a comparison with the build under -DPROMISE= shows it to be wrong.
#ifndef PROMISE
#define PROMISE
#endif
__device__ __forceinline__ int exchange(int *PROMISE mine, const int *PROMISE peer, int v) {
  unsigned t = threadIdx.x;
  mine[t] = v;
  __syncthreads();
  int first = peer[t ^ 32];
  __syncthreads();
  mine[t] = first * 3;
  __syncthreads();
  return first + peer[t ^ 32];
}
extern "C" __global__ void __launch_bounds__(64) restrict_shared(int *p) {
  __shared__ int s[64];
  p[threadIdx.x] = exchange(s, s, p[threadIdx.x]);
}
