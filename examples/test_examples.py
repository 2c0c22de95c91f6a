from cache_hints import cache_hints
from shifts import shifts
from yields import yields

from sass2mlir.testing import assemble, check_pass, compile_cuda

SAXPY = """
extern "C" __global__ void saxpy(const float* x, float* y, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
"""


def test_a_multiplication_by_eight_or_nine_becomes_a_shift_and_one_by_seven_stays():
    snippet = assemble("IMAD R0, R2, 8, R3; @P0 IMAD R4, R2, 9, RZ; IMAD R5, R2, 7, R3")
    checks = """
        CHECK:      LEA R0, R2, R3, 0x3
        CHECK-NEXT: @P0 LEA R4, R2, R2, 0x3
        CHECK-NEXT: IMAD R5, R2, 0x7, R3
    """
    check_pass(shifts, snippet, checks)


def test_loads_get_the_hint_and_the_store_does_not():
    checks = """
        CHECK-COUNT-2: LDG.E.NA
        CHECK:         STG.E desc
    """
    check_pass(cache_hints(hint="NA"), compile_cuda(SAXPY), checks)


def test_every_second_instruction_yields():
    snippet = assemble("FADD R0, R2, R3; FMUL R4, R2, R3; FADD R5, R0, R4; FMUL R6, R5, R5")
    checks = """
        CHECK:      FADD {{.*}} stall={{[0-9]+$}}
        CHECK-NEXT: FMUL {{.*}} yield
        CHECK-NEXT: FADD {{.*}} stall={{[0-9]+$}}
        CHECK-NEXT: FMUL {{.*}} yield
    """
    check_pass(yields(every=2), snippet, checks)
