// Instructions that the vendor corpus lacks or seldom holds. Compiled to be read, never launched.
#define KERNEL extern "C" __global__ void
typedef unsigned long long u64;

KERNEL textures(float4 *out, u64 texture, float x, float y, int i) {
  float4 a, b, c, d, e;
  asm volatile("tex.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {%5,%6}];"
               : "=f"(a.x), "=f"(a.y), "=f"(a.z), "=f"(a.w) : "l"(texture), "f"(x + threadIdx.x), "f"(y));
  asm volatile("tex.1d.v4.f32.s32 {%0,%1,%2,%3}, [%4, {%5}];"
               : "=f"(b.x), "=f"(b.y), "=f"(b.z), "=f"(b.w) : "l"(texture), "r"(i + threadIdx.x));
  asm volatile("tex.level.3d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {%5,%6,%5,%6}], %6;"
               : "=f"(c.x), "=f"(c.y), "=f"(c.z), "=f"(c.w) : "l"(texture + threadIdx.x), "f"(a.x), "f"(y));
  asm volatile("tld4.g.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {%5,%6}];"
               : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w) : "l"(texture), "f"(b.x), "f"(y));
  asm volatile("tex.grad.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {%5,%6}], {%5,%6}, {%6,%5};"
               : "=f"(e.x), "=f"(e.y), "=f"(e.z), "=f"(e.w) : "l"(texture), "f"(c.y), "f"(x));
  asm volatile("txq.width.b32 %0, [%1];" : "=r"(i) : "l"(texture));
  out[0] = a, out[1] = d, out[i] = e;
}

KERNEL surfaces(int *out, u64 surface, int x) {
  int a, b;
  x += threadIdx.x;
  asm volatile("suld.b.2d.v2.b32.trap {%0,%1}, [%2, {%3,%3}];" : "=r"(a), "=r"(b) : "l"(surface), "r"(x));
  asm volatile("sust.b.2d.b32.clamp [%0, {%1,%2}], %3;" ::"l"(surface), "r"(x), "r"(a), "r"(b));
  asm volatile("sured.b.add.1d.u32.trap [%0, {%1}], %2;" ::"l"(surface), "r"(x), "r"(b));
  *out = a;
}

KERNEL arithmetic(unsigned *p, unsigned u, unsigned v) {
  unsigned a = p[threadIdx.x], b = p[threadIdx.x + 32], r[12];
  asm("set.lt.f16x2.f16x2 %0, %1, %2;" : "=r"(r[0]) : "r"(a), "r"(b));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(r[1]) : "r"(a), "r"(b), "r"(r[0]));
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(r[2]) : "r"(a));
  asm("sad.u32 %0, %1, %2, %3;" : "=r"(r[3]) : "r"(a), "r"(b), "r"(r[1]));
  asm("sad.s32 %0, %1, %2, %3;" : "=r"(r[4]) : "r"(a), "r"(u), "r"(b));
  asm("bmsk.clamp.b32 %0, %1, %2;" : "=r"(r[5]) : "r"(u), "r"(v));
  asm("szext.wrap.s32 %0, %1, %2;" : "=r"(r[6]) : "r"(u), "r"(v));
  asm("dp2a.lo.s32.s32 %0, %1, %2, %3;" : "=r"(r[7]) : "r"(a), "r"(b), "r"(r[2]));
  asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(r[8]) : "r"(a), "r"(u));
  asm("tanh.approx.bf16x2 %0, %1;" : "=r"(r[9]) : "r"(a));
  asm("fns.b32 %0, %1, %2, 1;" : "=r"(r[10]) : "r"(a), "r"(b));
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(r[11]) : "f"(__uint_as_float(a)));
  for (int i = 0; i < 12; i++) p[threadIdx.x * 12 + i] = r[i];
  p[__brev(u) + r[5] + r[6]] = __match_any_sync(~0u, a) + __vimax3_s16x2(a, b, u);
}

KERNEL small_matrices(int *p) {
  int a = p[threadIdx.x], b = p[threadIdx.x + 32], c0 = 0, c1 = 0, c2 = 0, c3 = 0;
  asm("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc {%0,%1}, {%2}, {%3}, {%0,%1};"
      : "+r"(c0), "+r"(c1) : "r"(a), "r"(b));
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%3,%2}, {%0,%1}, %4, 0;"
      : "+r"(c2), "+r"(c3) : "r"(a), "r"(b), "r"(c0));
  p[threadIdx.x] = c1 + c2 + c3;
}

KERNEL bulk_copies(char *global, const void *map, unsigned size) {
  __shared__ __align__(128) char tile[1024];
  unsigned shared = __cvta_generic_to_shared(tile);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(size));
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;"
               ::"l"(global), "r"(shared), "r"(size) : "memory");
  asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1,%1}], [%2];"
               ::"l"(map), "r"(size), "r"(shared) : "memory");
  asm volatile("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], %1, [%2];"
               ::"r"(shared + threadIdx.x * 4), "r"(size), "r"(shared + 512) : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; pmevent 3;" ::: "memory");
}

KERNEL wide_atomics(float *p, u64 *q) {
  float a = p[threadIdx.x], b;
  u64 low = q[threadIdx.x], high = q[99];
  asm volatile("atom.global.add.v2.f32 {%0,%1}, [%2], {%0,%0};" : "+f"(a), "=f"(b) : "l"(p + threadIdx.x * 2));
  asm volatile("{.reg .b128 x; mov.b128 x, {%0,%1}; atom.global.cas.b128 x, [%2], x, x; mov.b128 {%0,%1}, x;}"
               : "+l"(low), "+l"(high) : "l"(q + threadIdx.x * 2));
  asm volatile("multimem.ld_reduce.add.u64 %0, [%1];" : "=l"(high) : "l"(q + high));
  asm volatile("prefetch.global.L2 [%0]; discard.global.L2 [%0], 128;" ::"l"(p + threadIdx.x * 32));
  p[0] = a + b, q[0] = low + high;
}

KERNEL narrow_floats(unsigned *p, float *peers, unsigned barrier) {
  unsigned a = p[threadIdx.x], b;
  unsigned short packed;
  float sum;
  asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(packed) : "r"(a));
  asm volatile("multimem.ld_reduce.relaxed.sys.add.f32 %0, [%1];" : "=f"(sum) : "l"(peers + threadIdx.x));
  asm volatile("multimem.ld_reduce.relaxed.sys.add.acc::f32.bf16x2 %0, [%1];" : "=r"(b) : "l"(peers + a));
  asm volatile("barrier.sync 2, %0; nanosleep.u32 %0;" ::"r"(b) : "memory");
  p[threadIdx.x] = packed + b + __float_as_uint(sum == 0.f ? 1.f : 0.f);
}
