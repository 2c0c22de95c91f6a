// The shapes of ptxas's subnormal scaling. Each kernel holds as many wrappers as its name's last digit says.
#define KERNEL(name, statement)                                                        \
    extern "C" __global__ void name(float* p, float u) {                               \
        float x = p[threadIdx.x], y = p[threadIdx.x + 64], z = p[threadIdx.x + 128];   \
        statement;                                                                     \
        p[threadIdx.x] = y;                                                            \
    }
#define UNARY(name) KERNEL(name##_1, asm(#name ".approx.f32 %0, %1;" : "=f"(y) : "f"(x)))

UNARY(ex2)
UNARY(lg2)
UNARY(rcp)
UNARY(rsqrt)
UNARY(sqrt)
KERNEL(divide_1, y = __fdividef(x, z))
KERNEL(full_range_1, asm("div.full.f32 %0, %1, %2;" : "=f"(y) : "f"(x), "f"(z)))
KERNEL(power_2, y = __powf(x, z))
KERNEL(negated_1, y = exp2f(-x) + x)
KERNEL(absolute_1, y = __logf(fabsf(x)) + x)
KERNEL(fused_inverse_1, y = __fdividef(1.f, x) + x)
KERNEL(negated_inverse_1, y = __fdividef(1.f, -x))
KERNEL(one_divisor_1, y = __fdividef(y, x) * __fdividef(-z, x) + __fdividef(3.f, x))
KERNEL(shared_scale_3, y = exp2f(u) + rsqrtf(u) + __fdividef(x, u))
KERNEL(guarded_power_1, if (z > 0) y += __expf(-x))
KERNEL(guarded_logarithm_1, if (z > 0) y = __logf(fabsf(x)))
KERNEL(guarded_root_1, if (z > 0) x = rsqrtf(x); y = x)
KERNEL(guarded_division_1, if (z > 0) y = __fdividef(y, x))
KERNEL(accurate_0, y = expf(x) + sqrtf(z))
