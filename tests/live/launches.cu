// Built without contraction. `rounding` is 0 unless its multiply and add are fused, so it shows which code ran.
__device__ float bias;
__constant__ float weight;

__device__ float rounding(float near_one) { return near_one * near_one - (1 + 0x1p-11f); }

extern "C" {
__global__ void plain(float* out, float near_one) { out[0] = rounding(near_one); }

__global__ void clustered(float* out, float near_one) {
  unsigned blocks;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  out[0] = rounding(near_one);
  out[1] = blocks;
}

__global__ void roomy(float* out, float near_one) {
  extern __shared__ float room[];
  room[25000 + threadIdx.x] = rounding(near_one);
  __syncthreads();
  out[0] = room[25000 + (threadIdx.x ^ 1)];
}

__global__ void dependent(float* out, float near_one) {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  out[1] = out[0] * 0x1p24f + 1;
  out[2] = rounding(near_one);
}

__global__ void with_variable(float* out, float near_one) { out[1] = bias; out[0] = rounding(near_one); }
__global__ void with_constant(float* out, float near_one) { out[2] = weight; out[0] = rounding(near_one); }
}
