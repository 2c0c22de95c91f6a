// One module with variables. Kernels named `shares_*` reach them, and those named `alone_*` do not.
__device__ float bias = 1;
__device__ unsigned counter;
__constant__ float weights[32];
__device__ float (*chosen)(float);

__device__ __noinline__ float first_of(const float* numbers) { return numbers[threadIdx.x]; }
__device__ float twice(float x) { return x * weights[0]; }
__device__ float thrice(float x) { return 3 * x; }
struct Table { float values[32]; };

extern "C" {
__global__ void alone_plain(float* x, float a) { x[threadIdx.x] = x[threadIdx.x] * a + 1; }
__global__ void alone_dividing(float* x, double a) { x[threadIdx.x] /= a; }
__global__ void alone_printing(float* x) { printf("%f\n", x[0]); }
__global__ void alone_asserting(float* x) { assert(x[0] > 0); }
__global__ void alone_sine(float* x) { x[threadIdx.x] = sinf(x[threadIdx.x]); }
__global__ void alone_with_a_table(float* x, const __grid_constant__ Table table) {
  x[threadIdx.x] = first_of(table.values) + first_of(x);
}
__global__ void shares_a_variable(float* x) { x[threadIdx.x] = x[threadIdx.x] * 3 + bias; }
__global__ void shares_a_counter(float* x) { x[atomicAdd(&counter, 1)] = 1; }
__global__ void shares_a_constant(float* x) { x[threadIdx.x] = x[threadIdx.x] * weights[3] + 1; }
__global__ void shares_indexed_constants(float* x) { x[threadIdx.x] = weights[threadIdx.x]; }
__global__ void shares_an_address(const float** x) { x[0] = weights; }
__global__ void shares_by_a_pointer(float* x, int which) { x[threadIdx.x] = first_of(which ? weights : x); }
__global__ void shares_a_function(float (**x)(float), int which) { x[0] = which ? twice : thrice; }
__global__ void shares_by_a_call(float* x, float (*function)(float)) { x[0] = function(x[0]); }
}
