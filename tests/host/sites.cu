// One kernel for each way in which host code comes by its sizes. `argc` stands for all that is not constant.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#define KERNEL(name) extern "C" __global__ void name(float* x) { x[threadIdx.x] = __LINE__; }
#define APART __attribute__((noinline))

KERNEL(literal)
KERNEL(tiled)
KERNEL(computed)
KERNEL(twice)
KERNEL(either)
KERNEL(switched)
KERNEL(wrapped)
KERNEL(handed)
KERNEL(repeated)
KERNEL(direct)
KERNEL(clustered)
KERNEL(caught)
KERNEL(deferred)
KERNEL(beside_vector)
KERNEL(varying)
KERNEL(varying_shared)
KERNEL(doubling)
KERNEL(global)
KERNEL(scribbled)
KERNEL(scanned)
KERNEL(partly)
KERNEL(listed)
KERNEL(remembered)
KERNEL(indexed)
KERNEL(never)

int threads = 96;
void (*table[])(float*) = {listed, listed};
void (*volatile memory)(float*);
void (*volatile scribble)(unsigned*) = [](unsigned* size) { *size = 160; };

static APART void wrapper(float* x, int block, int shared) { wrapped<<<1, block, shared>>>(x); }
static APART void either_wrapper(float* x, int block) { partly<<<1, block>>>(x); }
template <class Kernel> static APART void launcher(Kernel kernel, float* x) { kernel<<<1, 224>>>(x); }
static APART void may_throw(int argc) {
  if (argc > 2) throw std::runtime_error("thrown");
}

static APART void constants(float* x, int argc) {
  literal<<<argc, 256>>>(x);
  dim3 tile(32, 8);
  tiled<<<dim3(4, argc), tile, 4096>>>(x);
  int warps = 3;
  computed<<<1, 32 * warps, warps * sizeof(double)>>>(x);
  twice<<<1, 128>>>(x);
  twice<<<1, 384, 16>>>(x);
  either<<<1, argc > 1 ? 64 : 192>>>(x);
  switch (argc) {
    case 1: switched<<<1, 32>>>(x); break;
    case 2: switched<<<2, 64>>>(x); break;
    case 3: puts("three"); break;
    case 4: switched<<<3, 96>>>(x); break;
    case 5: switched<<<4, 32>>>(x); break;
    case 6: putchar('6'); break;
  }
  wrapper(x, 320, 0);
  wrapper(x, 352, 8);
  launcher(handed, x);
  for (int i = 0; i < argc; i++) repeated<<<i + 1, 512>>>(x);
}

static APART void by_the_api(float* x) {
  void* arguments[] = {&x};
  cudaLaunchKernel((void*)direct, dim3(1), dim3(8, 4, 2), arguments, 64, nullptr);
}

static APART void by_a_configuration(float* x) {
  cudaLaunchAttribute cluster = {};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t configuration = {dim3(4), dim3(640), 128, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&configuration, clustered, x);
}

static APART void in_cpp(float* x, int argc) {
  try {
    may_throw(argc);
    caught<<<1, 32>>>(x);
  } catch (const std::exception&) {
    caught<<<1, 64>>>(x);
  }
  std::function<void()> later = [x] { deferred<<<1, 288>>>(x); };
  later();
  std::vector<std::string> words(argc, "word");
  beside_vector<<<words.size(), 416>>>(x);
}

static APART void variables(float* x, int argc) {
  varying<<<1, 32 * argc>>>(x);
  varying_shared<<<1, 128, 4 * argc>>>(x);
  for (int block = 32; block < 64 * argc; block *= 2) doubling<<<1, block>>>(x);
  global<<<1, threads>>>(x);
  dim3 block(32);
  scribble(&block.x);
  scribbled<<<1, block>>>(x);
  int size = 32;
  sscanf("448", "%d", &size);
  scanned<<<1, size>>>(x);
  either_wrapper(x, 64);
  either_wrapper(x, 64 + argc);
  int sizes[] = {32, 32, 32, 32};
  sizes[argc & 3] = 480;
  indexed<<<1, sizes[1]>>>(x);
}

static APART void pointers(float* x, int argc) {
  listed<<<1, 32>>>(x);
  table[argc & 1]<<<1, 64>>>(x);
  remembered<<<1, 32>>>(x);
  memory = remembered;
  memory<<<1, 64>>>(x);
}

int main(int argc, char**) {
  float* x;
  cudaMalloc(&x, 4096);
  threads += argc - 1;
  constants(x, argc);
  by_the_api(x);
  by_a_configuration(x);
  in_cpp(x, argc);
  variables(x, argc);
  pointers(x, argc);
}
