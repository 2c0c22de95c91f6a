// Hopper's asynchronous protocols. Block 128; the kernels with a peer run in clusters of two.
// Each `_ok` is correct. A `_bad_CONTRACT` lacks one thing, and breaks that contract.
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(128) name(int *p, int n)
#define PAIRED(name) extern "C" __global__ void __cluster_dims__(2) name(int *p, int n)
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define T threadIdx.x
typedef unsigned u32;
typedef unsigned long long u64;
enum { OK, NO_WAIT, NO_FENCE, NO_SYNC, NO_LAST_WAIT, WRONG_COUNT };

__device__ u32 at(const volatile void *pointer) { return __cvta_generic_to_shared((const void *)pointer); }
__device__ void init(u64 *bar, u32 count) { PTX("mbarrier.init.shared.b64 [%0], %1;" ::"r"(at(bar)), "r"(count)); }
__device__ void arrive(u64 *bar) { PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(bar))); }
__device__ void expect(u64 *bar, u32 bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at(bar)), "r"(bytes));
}
__device__ bool test(u64 *bar, u32 parity) {
  u32 done;
  asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
               : "=r"(done) : "r"(at(bar)), "r"(parity) : "memory");
  return done;
}
__device__ void await(u64 *bar, u32 parity) { while (!test(bar, parity)) {} }
__device__ void fence() { PTX("fence.proxy.async.shared::cta;" ::); }
__device__ void cluster_sync() { PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::); }
__device__ u32 rank() { u32 own; asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(own)); return own; }
__device__ u32 in_peer(u32 address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank() ^ 1));
  return address;
}
__device__ void copy_word(volatile int *target, int *source) {
  PTX("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(at(target)), "l"(source));
}

template <int Mode> __device__ void groups(int *p, int n) {
  __shared__ volatile int s[2][128];
  int sum = 0;
  copy_word(&s[0][T], p + T);
  PTX("cp.async.commit_group;" ::);
#pragma unroll 1
  for (int k = 0; k < n; k++) {
    copy_word(&s[~k & 1][T], p + 128 * (k + 1) + T);
    PTX("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(Mode == NO_WAIT ? 2 : 1));
    __syncthreads();
    sum += s[k & 1][127 - T];
    if (Mode != NO_SYNC) __syncthreads();
  }
  p[T] = sum;
}
KERNEL(groups_ok) { groups<OK>(p, n); }
KERNEL(groups_wait_bad_races) { groups<NO_WAIT>(p, n); }
KERNEL(groups_sync_bad_races) { groups<NO_SYNC>(p, n); }

template <int Mode> __device__ void counted_copies(int *p) {
  __shared__ volatile int s[128];
  __shared__ u64 bar;
  if (T == 0) init(&bar, 128);
  __syncthreads();
  copy_word(&s[T], p + T);
  if (Mode == OK) PTX("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(at(&bar)));
  arrive(&bar);
  await(&bar, 0);
  p[T] = s[127 - T];
}
KERNEL(counted_copies_ok) { counted_copies<OK>(p); }
KERNEL(counted_copies_bad_races) { counted_copies<NO_WAIT>(p); }

template <int Mode> __device__ void stores(int *p, int n) {
  __shared__ __align__(128) volatile int s[128];
#pragma unroll 1
  for (int k = 0; k < n; k++) {
    s[T] = k + T;
    if (Mode != NO_FENCE) fence();
    __syncthreads();
    if (T == 0) {
      PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512; cp.async.bulk.commit_group;"
          ::"l"(p + 128 * k), "r"(at(s)));
      if (Mode == NO_LAST_WAIT ? k + 1 < n : Mode != NO_WAIT) PTX("cp.async.bulk.wait_group.read 0;" ::);
    }
    __syncthreads();
  }
  if (Mode == NO_WAIT && T == 0) PTX("cp.async.bulk.wait_group.read 0;" ::);
}
KERNEL(stores_ok) { stores<OK>(p, n); }
KERNEL(stores_fence_bad_races) { stores<NO_FENCE>(p, n); }
KERNEL(stores_wait_bad_races) { stores<NO_WAIT>(p, n); }
KERNEL(stores_exit_bad_races) { stores<NO_LAST_WAIT>(p, n); }

template <int Mode> __device__ void product(int *p, int n) {
  __shared__ __align__(128) volatile u32 a[512], b[64];
  float d[4] = {};
  u64 left = at(a) >> 4 & 0x3fff | 8ull << 16 | 16ull << 32, right = at(b) >> 4 & 0x3fff | 8ull << 16 | 16ull << 32;
#pragma unroll 1
  for (int k = 0; k < n; k++) {
    for (int i = T; i < (Mode == WRONG_COUNT ? 384 : 512); i += 128) a[i] = p[i + k];
    if (T < 64) b[T] = p[T + k];
    if (Mode != NO_FENCE) fence();
    __syncthreads();
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned %6;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(left), "l"(right), "n"(int(Mode == NO_WAIT)) : "memory");
    __syncthreads();
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
  p[T] = d[0] + d[1] + d[2] + d[3];
}
KERNEL(product_ok) { product<OK>(p, n); }
KERNEL(product_fence_bad_races) { product<NO_FENCE>(p, n); }
KERNEL(product_wait_bad_races) { product<NO_WAIT>(p, n); }
KERNEL(product_bad_footprint) { product<WRONG_COUNT>(p, n); }

// Three stages, with a peek at each before its wait. The first warp produces.
template <int Mode> __device__ void ring(int *p, int n) {
  __shared__ __align__(128) int s[3][96];
  __shared__ u64 full[3], empty[3];
  if (T < 3) init(full + T, 1), init(empty + T, Mode == WRONG_COUNT ? 64 : 96);
  if (Mode != NO_SYNC) __syncthreads();
  int sum = 0, stage = 0, phase = 0;
#pragma unroll 1
  for (int k = 0; k < n; k++) {
    if (T == 0) {
      await(empty + stage, phase ^ 1);
      expect(full + stage, 384);
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 384, [%2];"
          ::"r"(at(s[stage])), "l"(p + 96 * k), "r"(at(full + stage)));
    } else if (T >= 32) {
      bool is_ready = test(full + stage, phase);
      sum *= p[k];
      if (!is_ready && Mode != NO_WAIT) await(full + stage, phase);
      sum += s[stage][T - 32];
      fence();
      arrive(empty + stage);
    }
    if (++stage == 3) stage = 0, phase ^= 1;
  }
  p[T] = sum;
}
KERNEL(ring_ok) { ring<OK>(p, n); }
KERNEL(ring_peek_bad_races) { ring<NO_WAIT>(p, n); }
KERNEL(ring_init_bad_barriers) { ring<NO_SYNC>(p, n); }
KERNEL(ring_count_bad_barriers) { ring<WRONG_COUNT>(p, n); }

template <int Mode> __device__ void peer(int *p) {
  __shared__ volatile int s[128];
  s[T] = p[T];
  if (Mode == NO_SYNC) __syncthreads();
  else if (Mode == NO_FENCE) PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::);
  else cluster_sync();
  int value;
  asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(value) : "r"(in_peer(at(s + T))) : "memory");
  p[T] = value;
  if (Mode != NO_LAST_WAIT) cluster_sync();
}
PAIRED(peer_ok) { peer<OK>(p); }
PAIRED(peer_sync_bad_races) { peer<NO_SYNC>(p); }
PAIRED(peer_fence_bad_races) { peer<NO_FENCE>(p); }
PAIRED(peer_exit_bad_races) { peer<NO_LAST_WAIT>(p); }

template <int Mode> __device__ void multicast(int *p) {
  __shared__ __align__(128) int s[128];
  __shared__ u64 bar;
  if (T == 0) init(&bar, 1);
  if (Mode == NO_SYNC) __syncthreads();
  else cluster_sync();
  if (T == 0) {
    expect(&bar, 512);
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], 3;"
        ::"r"(at(s + 64 * rank())), "l"(p + 64 * rank()), "r"(at(&bar)));
  }
  await(&bar, 0);
  p[T + 128] = s[T];
}
PAIRED(multicast_ok) { multicast<OK>(p); }
PAIRED(multicast_bad_barriers) { multicast<NO_SYNC>(p); }

template <int Mode> __device__ void send(int *p) {
  __shared__ int s[128];
  __shared__ u64 bar;
  if (T == 0) init(&bar, 1), expect(&bar, Mode == WRONG_COUNT ? 516 : 512);
  cluster_sync();
  PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];"
      ::"r"(in_peer(at(s + T))), "r"(p[T]), "r"(in_peer(at(&bar))));
  await(&bar, 0);
  p[T] = s[127 - T];
}
PAIRED(send_ok) { send<OK>(p); }
PAIRED(send_bad_barriers) { send<WRONG_COUNT>(p); }

KERNEL(counts_bad_barriers) {
  if (T < 32) PTX("bar.sync 1, 64;" ::);
  else if (T < 64) PTX("bar.sync 1, 96;" ::);
}
KERNEL(crowd_bad_barriers) { if (T < 96) PTX("bar.sync 1, 64;" ::); }
KERNEL(unheard_bad_barriers) { PTX("bar.arrive 1, 128;" ::); }

// What it does depends on when the phase ends.
KERNEL(polling) {
  __shared__ volatile int s[128];
  __shared__ u64 bar;
  if (T == 0) init(&bar, 1);
  __syncthreads();
  if (T == 0) arrive(&bar);
  if (test(&bar, 0)) s[0] = T;
}
