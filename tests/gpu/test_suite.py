"""Suites on a real GPU, with planted flaws."""

import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.suite.sanitizer import find_sanitizer
from tests.suite import planted

UNTIMED = ("--max-slowdown", "none")


@pytest.fixture
def outcome(sass2mlir, tmp_path):
    """Builds one case, runs the suite as a program, and gives its exit status, verdict and text."""

    def outcome(*building, source=None, running=(), steps=3):
        launches = planted.write_launches(tmp_path / "launches.json", planted.decay(steps))
        suite, junit = tmp_path / "planted.suite", tmp_path / "results.xml"
        built = sass2mlir(
            "suite", "build", source or planted.cubin(), "--launch", launches, *building, "-o", suite
        )
        assert built.status == 0, built
        ran = planted.python(suite, "--junit", junit, "--require-gpu", *running)
        print(ran.stdout, ran.stderr)
        ((verdict, text),) = planted.verdicts(junit).values()
        return ran.returncode, verdict, text

    return outcome


@pytest.fixture
def sanitized(outcome):
    try:
        find_sanitizer()
    except BadInputError as error:
        pytest.skip(str(error))
    return lambda tool, *building, **options: outcome(
        *building, *UNTIMED, running=("--sanitize", tool, "--jobs", 2), **options
    )


def test_a_right_rewrite_passes_and_is_timed(outcome):
    status, verdict, text = outcome("--numerics", "contract", "--max-slowdown", "1000%", steps=4000)
    assert (status, verdict) == (0, "passed")
    assert "decay: " in text and " us -> " in text


def test_one_wrong_bit_fails(outcome):
    status, verdict, text = outcome("--rewritten", planted.cubin("WRONG"))
    assert (status, verdict) == (1, "wrong")
    assert "y: 1 of 1000 elements differ, first at 700" in text


def test_an_element_that_the_rewrite_leaves_out_fails_under_any_tolerance(outcome):
    lazy = ("--rewritten", planted.cubin("LAZY"), "--numerics", "contract", "--tolerance", 0.1)
    assert outcome(*lazy)[:2] == (1, "wrong")


def test_a_serialized_kernel_is_too_slow(outcome):
    assert outcome("--passes", "serialize", steps=4000)[:2] == (1, "slow")


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_a_sanitizer_finds_nothing_in_a_right_rewrite(sanitized, tool):
    status, verdict, text = sanitized(tool, "--passes", "pad,rename")
    assert (status, verdict) == (0, "passed")
    assert f"{tool} found nothing" in text


@pytest.mark.parametrize(
    ("tool", "flaw", "words"),
    [
        ("memcheck", "OVERRUN", "Invalid __global__ write"),
        ("racecheck", "RACE", "Race reported"),
        ("initcheck", "UNINITIALIZED", "Uninitialized __global__"),
    ],
)
def test_a_sanitizer_catches_what_leaves_the_outputs_right(sanitized, tool, flaw, words):
    status, verdict, text = sanitized(tool, "--rewritten", planted.cubin(flaw))
    assert (status, verdict) == (1, "sanitizer")
    assert words in text and "bit-identical" in text


def test_an_overrun_that_the_original_has_too_is_told_apart(sanitized):
    status, verdict, text = sanitized("memcheck", "--passes", "pad", source=planted.cubin("OVERRUN"))
    assert (status, verdict) == (0, "passed")
    assert "Invalid __global__ write in decay, which the original has too" in text
