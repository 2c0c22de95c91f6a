// Prints a checksum of what its kernels compute. As a library, `run` does that.
#include <cstdio>
#include <cstdlib>

__constant__ float weights[4] = {.5f, .25f, .125f, .125f};
__device__ unsigned total;

namespace blur {
template <int Taps> __global__ void row(const float* x, float* y) {
  __shared__ float tile[256];
  tile[threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < Taps; i++) sum += weights[i % 4] * tile[(threadIdx.x + i) % 256];
  y[blockIdx.x * 256 + threadIdx.x] = sum;
}
}

extern "C" __global__ void fill(float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = sinf(i) / (1 + i % 7);
}

extern "C" __global__ void digest(const float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&total, __float_as_uint(x[i]) * (2 * i + 1));
}

extern "C" int run() {
  float* x;
  unsigned sum = 0;
  cudaMalloc(&x, 2 * 4096 * sizeof(float));
  fill<<<16, 256>>>(x);
  blur::row<9><<<16, 256>>>(x, x + 4096);
  digest<<<16, 256>>>(x + 4096);
  cudaError_t status = cudaMemcpyFromSymbol(&sum, total, sizeof sum);
  printf("%s %08x\n", cudaGetErrorName(status), sum);
  fflush(stdout);
  return status;
}

#ifdef SPY
// Linked with --wrap: it saves each fatbin that the runtime is handed, as the loader has left it in memory.
extern "C" void** __real___cudaRegisterFatBinary(void*);
extern "C" void** __wrap___cudaRegisterFatBinary(void** wrapper) {
  auto fatbin = static_cast<const unsigned long*>(wrapper[1]);
  FILE* file = fopen(getenv("REGISTERED"), "ab");
  fwrite(fatbin, 1, 16 + fatbin[1], file);
  fclose(file);
  return __real___cudaRegisterFatBinary(wrapper);
}
#endif

int main() { return run(); }
