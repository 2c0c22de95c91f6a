"""One instruction for another: by its meaning, or with another hint for the caches."""

import pytest

from sass2mlir import kernel_pass
from sass2mlir.testing import assemble, compile_cuda


def verdict_on(binary, pattern, change):
    @kernel_pass
    def edit(kernel):
        for each, _ in kernel.match(pattern):
            assert each.replace(change(str(each)))

    (step,) = binary.edit(edit).result.report["kernels"][0]["passes"]
    return next(each for each in step["contracts"] if each["contract"] == "equivalence")


@pytest.mark.parametrize(
    ("new", "is_equal"),
    [
        ("LEA R0, R0, R3, 2", True),
        ("LEA R0, R3, R0, 2", False),
        ("LEA R0, R0, R3, 3", False),
        ("@P0 LEA R0, R0, R3, 2", False),
        ("LEA.HI R0, R0, R3, RZ, 2", False),
    ],
)
def test_a_peephole_in_a_loop_is_proved_just_if_it_computes_the_same(new, is_equal):
    loop = assemble("top: IMAD R0, R0, 4, R3; ISETP.LT.AND P1, PT, R0, R2, P0; @P1 BRA top")
    verdict = verdict_on(loop, "IMAD R0, R0, 4, R3", lambda _: new)
    assert (verdict["verdict"] == "proved") == is_equal
    assert not is_equal or "the one in its place" in verdict["reason"]


@pytest.mark.parametrize(
    ("qualifier", "modifier", "is_free"),
    [
        ("", "EF", True),
        ("", "LTC128B", True),
        ("", "CONSTANT", False),
        ("", "U8", False),
        ("volatile", "EF", False),
    ],
)
def test_only_a_hint_on_a_plain_access_may_change(qualifier, modifier, is_free):
    source = compile_cuda(f"__global__ void k({qualifier} int* x, int* y) {{ *y = *x; }}")
    verdict = verdict_on(source, "LDG*", lambda text: text.replace("LDG.E", f"LDG.E.{modifier}"))
    assert (verdict["verdict"] == "proved", "cache hint" in verdict["trusted"]) == (is_free, is_free)


def test_a_forgotten_addend_has_a_counterexample_though_it_was_loaded():
    verdict = verdict_on(
        assemble("IMAD R0, R2, 17, R3"), "IMAD {}, {}, 17, {}", lambda _: "LEA R0, R2, R2, 4"
    )
    assert verdict["verdict"] == "violated" and "the original has" in verdict["reason"]
