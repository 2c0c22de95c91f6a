// Kernels for captures, on a GPU and on the emulator.
#include <cooperative_groups.h>

extern "C" __global__ void scale(const float *x, float *y, float factor, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = x[i] * factor;
}

extern "C" __global__ void increment(float *x) { x[threadIdx.x] += 1; }

struct Span {
    int tag;
    const float *first, *last;
};

extern "C" __global__ void total(Span span, float *sum) {
    float result = span.tag;
    for (const float *at = span.first; at != span.last; ++at) result += *at;
    *sum = result;
}

extern "C" __global__ void ranks(int *out) {
    out[blockIdx.x] = cooperative_groups::this_cluster().block_rank();
}

extern "C" __global__ void follow(const float *x, float *y) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    y[threadIdx.x] = x[threadIdx.x] + 1;
}

extern "C" __global__ void roomy(float *x, int at) {
    __shared__ float tile[96];
    volatile float own[40];
    for (int i = 0; i < 40; ++i) own[(i + at) % 40] = x[i];
    tile[threadIdx.x] = own[at];
    __syncthreads();
    x[threadIdx.x] = tile[at];
}

extern "C" __global__ void nothing() {}
