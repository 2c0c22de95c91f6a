// Stands in for the CUDA runtime, and prints each launch that a program really makes.
#include <cstdio>
#include <map>

namespace {
struct Pushed { dim3 grid, block; size_t shared; } pushed;

std::map<const void*, const char*>& names() {
  static std::map<const void*, const char*> known;
  return known;
}

cudaError_t note(const void* kernel, dim3 block, size_t shared) {
  printf("launch %s %u %u %u %zu\n", names().at(kernel), block.x, block.y, block.z, shared);
  return cudaSuccess;
}
}

extern "C" {
void __wrap___cudaRegisterFunction(void**, const char* stub, char*, const char* name) { names()[stub] = name; }

unsigned __wrap___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared) {
  pushed = {grid, block, shared};
  return 0;
}

unsigned __wrap___cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared) {
  *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared;
  return 0;
}

unsigned __wrap___cudaGetKernel(const void** kernel, const void* stub) { return *kernel = stub, 0; }
cudaError_t __wrap___cudaLaunchKernel(void* k, dim3, dim3 block, void**, size_t s) { return note(k, block, s); }
cudaError_t __wrap_cudaLaunchKernel(void* k, dim3, dim3 block, void**, size_t s) { return note(k, block, s); }

cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* kernel) {
  return note(kernel, launch->blockDim, launch->dynamicSmemBytes);
}
}
