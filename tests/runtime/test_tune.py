"""`tune` against the fake driver, with real candidates. A kernel's speed and faults depend on its text."""

import itertools

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.passes.fma import Fma
from sass2mlir.passes.pad import Pad
from sass2mlir.pipeline import recipes
from tests.support.tuning import double, launch


def test_the_fastest_wins_and_its_passes_reproduce_it(tuner, sass2mlir, tmp_path):
    firsts, seconds = tuner.build()
    for candidate, milliseconds in zip(firsts, (1.2, 0.9, 1.0, 0.8, 0.85, 1.1), strict=True):
        tuner.special[candidate.function.text] = double, milliseconds
    tuner.special[seconds[2].function.text] = double, 0.997
    status, out, _ = tuner.time()
    assert (status, tuner.statuses) == (0, ["tuned", "kept"])
    assert tuner.kernels[0]["confirmation"]["speedup"] == pytest.approx(1.25)
    assert [each["passes"] for each in tuner.kernels[0]["ranking"]][:3] == [
        firsts[i].passes for i in (3, 4, 1)
    ]
    assert firsts[3].passes in next(line for line in out.splitlines() if "1.250x" in line)
    again = tmp_path / "again"
    sass2mlir(
        "rewrite", tuner.source, "-o", again, "--kernel", "first", "--passes", tuner.kernels[0]["passes"]
    )
    assert again.read_bytes() == tuner.output.read_bytes() != tuner.source.read_bytes()


def test_one_command_builds_and_times(tuner):
    tuner.special[tuner.texts(tuner.source)["second"]] = double, 2.0
    status, out, _ = tuner.run("-o", tuner.output, "--candidates", 3)
    assert (status, [line.split()[1] for line in out.splitlines()[2:4]]) == (0, ["kept", "tuned"])


def test_the_seed_chooses_the_candidates_and_the_jobs_do_not(tuner):
    assert tuner.build() == tuner.build("--jobs", 2) != tuner.build("--seed", 1)


def test_duplicates_and_refusals_are_dropped(tuner, monkeypatch):
    stream = [(), (Pad(),), (Pad(),), (Pad(seed=1), Fma())]
    monkeypatch.setattr(recipes, "recipes", lambda *_: iter(stream))
    assert [candidate.passes for candidate in tuner.build()[0]] == ["pad"]
    tuner.time()
    assert tuner.kernels[0]["candidates"] == {"built": 1, "duplicate": 2, "refused": 1, "checked": 1}
    assert "--numerics contract" in tuner.kernels[0]["refusals"][0]["reason"]


def test_a_spent_budget_still_confirms_one_candidate(tuner):
    tuner.special[tuner.build()[0][0].function.text] = double, 0.5
    tuner.time("--budget", 1e-9)
    assert [kernel["candidates"]["checked"] for kernel in tuner.kernels] == [1, 1]
    assert (tuner.statuses, tuner.kernels[0]["confirmation"]["pairs"]) == (["tuned", "kept"], 12)


def misses_the_last(x, y):
    double(x[:-1], y[:-1])


def breaks(driver, function, status):
    return lambda *_: driver.failing.update({function: status})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda _: misses_the_last, "y: 1 of 33 elements differ, first at 32"),
        (lambda _: lambda x, y: (double(x, y), x.fill(0)), "x: 33 of 33 elements differ"),
        (
            lambda d: breaks(d, "cuCtxSynchronize", cuda.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS),
            "ILLEGAL_ADDRESS",
        ),
        (lambda d: breaks(d, "cuStreamQuery", cuda.CUresult.CUDA_ERROR_NOT_READY), "still running after"),
    ],
    ids=["output", "input", "fault", "hang"],
)
def test_a_wrong_candidate_is_reported_and_its_kernel_is_left_alone(tuner, body, cause):
    firsts, seconds = tuner.build()
    tuner.special[firsts[2].function.text] = body(tuner.driver), 0.1
    for right in (firsts[0], seconds[4]):
        tuner.special[right.function.text] = double, 0.5
    status, _, err = tuner.time("--timeout", 0.01)
    assert (status, tuner.statuses) == (1, ["faulty", "tuned"])
    assert f"WRONG CANDIDATE of first, from --passes '{firsts[2].passes}'" in err
    assert cause in err
    assert tuner.texts(tuner.output) == tuner.texts(tuner.source) | {"second": seconds[4].function.text}


def test_a_winner_is_checked_again(tuner):
    runs = itertools.count()
    tuner.special[tuner.build()[0][1].function.text] = lambda x, y: next(runs) or double(x, y), 0.5
    assert (tuner.time().status, tuner.statuses) == (1, ["faulty", "kept"])


def test_a_failing_original_is_bad_input(tuner):
    tuner.build()
    tuner.behave(breaks(tuner.driver, "cuCtxSynchronize", cuda.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS))
    status, _, err = tuner.run("--from", tuner.folder, "-o", tuner.output)
    assert (status, len(err.splitlines()), tuner.output.exists()) == (2, 1, False)
    assert "cubin: first: " in err


@pytest.mark.parametrize(("steady_runs", "checked"), [(1, 0), (5, 2)])
def test_a_kernel_that_varies_is_refused_and_no_candidate_is_blamed(tuner, steady_runs, checked):
    runs = itertools.count()
    tuner.build()
    tuner.behave(lambda x, y: y.fill(next(runs) >= steady_runs), ["second"])
    status, out, _ = tuner.time()
    assert (status, tuner.statuses, tuner.kernels[1]["candidates"]["checked"]) == (
        0,
        ["kept", "refused"],
        checked,
    )
    assert "second was refused: its outputs are not deterministic" in out


def test_a_kernel_without_outputs_is_refused(tuner):
    tuner.build()
    tuner.behave(lambda x, y: None, ["second"])
    assert "second was refused: it changes no buffer" in tuner.time().out


def test_each_launch_of_a_kernel_is_checked_and_timed_on_its_own_inputs(tuner):
    def count(x, y):
        assert 1 <= y[0] <= 2  # never its own results
        y += 1

    tuner.launch_file(*(launch(kernel, "x", "x") for kernel in ("second", "first", "second", "first")))
    tuner.behave(count, ["first"])
    tuner.special[tuner.texts(tuner.source)["second"]] = lambda x, y: y.fill(1), 100.0
    tuner.behave(lambda x, y: y.fill(1), ["second"])
    seconds, firsts = tuner.build()
    tuner.special[firsts[5].function.text] = count, 0.5
    calls = itertools.count()
    tuner.special[seconds[1].function.text] = (
        lambda x, y: y.fill(2 - next(calls) % 2),
        1.0,
    )  # overwritten later
    tuner.time()
    assert tuner.statuses == ["faulty", "tuned"]
    assert tuner.kernels[1]["confirmation"]["original_ms"] == 2.0


def test_a_wider_policy_starts_from_its_default_rewrite(tuner, sass2mlir, tmp_path):
    def rounded(x, y):
        y[:] = np.nextafter(2 * x, np.float32(9))

    firsts, seconds = tuner.build("--numerics", "contract")
    assert all("fma" in candidate.passes for candidate in firsts)
    assert not any("fma" in candidate.passes for candidate in seconds)
    tuner.special |= {each.function.text: (rounded, 0.9 - index / 10) for index, each in enumerate(firsts)}
    assert (tuner.time("--numerics", "contract").status, tuner.statuses) == (0, ["tuned", "kept"])
    options = ("--kernel", "first", "--numerics", "contract", "--passes", firsts[5].passes)
    sass2mlir("rewrite", tuner.source, "-o", tmp_path / "again", *options)
    assert (tmp_path / "again").read_bytes() == tuner.output.read_bytes()

    assert "exceeds --tolerance 1e-09" in tuner.time("--numerics", "contract", "--tolerance", 1e-9).out
    assert tuner.output.read_bytes() == tuner.source.read_bytes()
    tuner.special[firsts[3].function.text] = double, 0.1  # close is not enough for the others
    assert tuner.time("--numerics", "contract").status == 1
