// Kernels that invite a wrong verdict either way. Block 64.
// Each `_ok` is correct, a `_bad_CONTRACT` breaks that contract, and an `_unknown` is beyond the method.
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(64) name(int *p, int n)
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define T threadIdx.x
typedef unsigned u32;
typedef unsigned long long u64;

__device__ u32 at(const volatile void *pointer) { return __cvta_generic_to_shared((const void *)pointer); }
__device__ bool test(u64 *bar) {
  u32 done;
  asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
               : "=r"(done) : "r"(at(bar)) : "memory");
  return done;
}
template <class Wait> __device__ void hand_over(int *p, Wait wait) {
  __shared__ volatile int s[64];
  __shared__ u64 bar;
  if (T == 0) PTX("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at(&bar)));
  __syncthreads();
  s[T] = p[T];
  PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(&bar)));
  wait(&bar);
  p[T] = s[63 - T];
}
template <int Tries> __device__ void wait_a_while(u64 *bar) {
#pragma unroll 1
  for (int tries = 0; tries < Tries && !test(bar); tries++) {}
}
KERNEL(impatient_bad_races) { hand_over(p, wait_a_while<8>); }
KERNEL(patient_unknown) { hand_over(p, wait_a_while<1 << 20>); }
KERNEL(watchdog_ok) {
  hand_over(p, [](u64 *bar) { for (int tries = 0; !test(bar); tries++) if (tries == 1000) __trap(); });
}
KERNEL(backoff_ok) {
  hand_over(p, [](u64 *bar) { for (int pause = 8; !test(bar); pause += 8) __nanosleep(pause); });
}

template <bool Syncs, bool IsUsedAgain> __device__ void invalidated(int *p) {
  hand_over(p, [](u64 *bar) {
    while (!test(bar)) {}
    if (Syncs) __syncthreads();
    if (T == 0) PTX("mbarrier.inval.shared.b64 [%0];" ::"r"(at(bar)));
    __syncthreads();
    if (IsUsedAgain) PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(bar)));
  });
}
KERNEL(invalidated_ok) { invalidated<true, false>(p); }
KERNEL(invalidated_early_bad_barriers) { invalidated<false, false>(p); }
KERNEL(invalidated_used_bad_barriers) { invalidated<true, true>(p); }

__device__ void pairs(int *p, u32 first) {
  __shared__ __align__(8) int s[128];
  s[T] = s[T + 64] = p[T];
  __syncthreads();
  ((int2 *)p)[T] = *(int2 *)&s[first];
}
KERNEL(aligned_ok) { pairs(p, p[T + 64] & 62); }
KERNEL(misaligned_bad_footprint) { pairs(p, T); }
KERNEL(misaligned_by_data_bad_footprint) { pairs(p, p[T + 64] & 63); }

template <class Check> __device__ void checked(int *p, Check check) {
  __shared__ int s[64];
  s[T] = p[T];
  __syncthreads();
  u32 key = p[T + 64];
  check(key);
  p[T] = s[key];
}
KERNEL(asserted_ok) { checked(p, [](u32 key) { assert(key < 64); }); }
KERNEL(asserted_bad_footprint) { checked(p, [](u32 key) { assert(key <= 64); }); }
KERNEL(trapped_ok) { checked(p, [](u32 key) { if (key >= 64) __trap(); }); }
KERNEL(trapped_bad_footprint) { checked(p, [](u32 key) { if (key >= 64 && T != 9) __trap(); }); }

// What global memory held at the start says nothing of what the kernel reads back.
__device__ u32 places[2] = {0, 1};
template <bool Edits> __device__ void placed(int *p) {
  __shared__ volatile int s[2];
  if (T == 0) (Edits ? places[1] : (u32 &)p[0]) = 0;
  __syncthreads();
  if (T < 2) s[places[T]] = T;
}
KERNEL(table_ok) { placed<false>(p); }
KERNEL(edited_table_unknown) { placed<true>(p); }
KERNEL(changed_flag_unknown) {
  __shared__ volatile int s[64];
  if (p[0]) s[T] = T;
  __syncthreads();
  if (T == 9) p[n & 1] = 1;
  __syncthreads();
  if (p[0]) p[T + 64] = s[63 - T];
}
KERNEL(relayed_unknown) {
  __shared__ volatile int s[64];
  p[T] = T;
  __syncthreads();
  s[p[63 - T]] = T;
}

KERNEL(spin_flag_unknown) {
  __shared__ volatile int value, ready;
  if (T == 0) ready = 0;
  __syncthreads();
  if (T == 32) value = p[0], __threadfence_block(), ready = 1;
  if (T == 0) {
    while (!ready) {}
    __threadfence_block();
    p[1] = value;
  }
}
KERNEL(lock_unknown) {
  __shared__ int lock;
  __shared__ volatile int sum;
  if (T == 0) lock = sum = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1)) {}
  __threadfence_block();
  sum = sum + p[T];
  __threadfence_block();
  atomicExch(&lock, 0);
}
