// Loops that keep each kind of pipe busy, and whose data steers nothing. Every result reaches the output.
#include <cuda_fp16.h>

#define KERNEL(name) extern "C" __global__ void name(const float4* in, unsigned* out, int trips)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(integers) {
  float4 v = in[THREAD];
  unsigned a = __float_as_uint(v.x), b = __float_as_uint(v.y), c = __float_as_uint(v.z);
  unsigned long long wide = __float_as_uint(v.w);
#pragma unroll 4
  for (int i = 0; i < trips; i++) {
    wide = wide * 0x9e3779b97f4a7c15ull + a;
    a = __funnelshift_l(a, a, 7) ^ (b + (unsigned)(wide >> 32));
    b = __umulhi(a, c | 0x80000000) + __byte_perm(b, c, 0x2541) + __popc(a);
    c = __dp4a(a, b, c) + min(a, c) + (a < b ? 5 : 9);
  }
  out[THREAD] = a + b + c + (unsigned)wide;
}

KERNEL(halves) {
  float4 v = in[THREAD];
  half2 a = __floats2half2_rn(v.x, v.y), b = __floats2half2_rn(v.z, v.w), c = a;
  unsigned digest = 0;
#pragma unroll 4
  for (int i = 0; i < trips; i++) {
    c = __hfma2(c, a, b);
    c = __hmin2(__hmul2(__hadd2(c, a), b), __habs2(a));
    float wide = __low2float(c) * v.x + __high2float(c);
    digest = digest * 33 + __float_as_uint(wide) + (__low2half(c) < __high2half(b));
    c = __hadd2(c, __floats2half2_rn(wide, v.w));
  }
  out[THREAD] = digest;
}

KERNEL(packed) {
  float4 v = in[THREAD];
  unsigned a, b, c = __float_as_uint(v.x), digest = 0;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(a) : "f"(v.x), "f"(v.y));
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(b) : "f"(v.z), "f"(v.w));
#pragma unroll 4
  for (int i = 0; i < trips; i++) {
    unsigned less;
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(c) : "r"(a), "r"(b));
    asm("set.lt.u32.bf16x2 %0, %1, %2;" : "=r"(less) : "r"(c), "r"(b));
    asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(c) : "r"(b));
    asm("max.bf16x2 %0, %0, %1;" : "+r"(c) : "r"(a));
    digest = digest * 33 + __vimin3_u32(__vabsdiffu4(c, digest), __vadd2(less, c), ~digest) + less;
    c = (c & 0x807f807f) ^ (digest & 0x003f003f) | 0x3f003f00;
  }
  out[THREAD] = digest;
}

KERNEL(specials) {
  float4 v = in[THREAD];
  unsigned digest = 0;
#pragma unroll 4
  for (int i = 0; i < trips; i++) {
    float e = __expf(v.x), r = rsqrtf(v.y * v.y + 0.5f);
    v.x = __sinf(e * v.z + r);
    v.y = __shfl_xor_sync(~0u, __log2f(r + e), 1) + v.w;
    double d = (double)v.x * v.y + 0.1;
    digest = digest * 33 + (int)(v.y * 4096) + __float_as_uint(d > v.z ? (float)(d * d) : e);
  }
  out[THREAD] = digest;
}

KERNEL(matrices) {
  float4 v = in[THREAD];
  float c[4] = {v.x, v.y, v.z, v.w};
  auto pack = [](float low, float high) {
    half2 pair = __floats2half2_rn(low, high);
    return *(unsigned*)&pair;
  };
  unsigned b0 = pack(v.x / 4, v.z / 4), b1 = pack(v.y / 4, v.w / 4), digest = 0;
#pragma unroll 4
  for (int i = 0; i < trips; i++) {
    unsigned a0 = pack(c[0], c[1]), a1 = pack(c[2], c[3]);
    for (int k = 0; k < 2; k++)
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%5,%4}, {%6,%7}, {%0,%1,%2,%3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a0), "r"(a1), "r"(b0), "r"(b1));
    for (int k = 0; k < 4; k++) digest = digest * 33 + __float_as_uint(c[k]), c[k] -= rintf(c[k]);
  }
  out[THREAD] = digest;
}
