"""The pages, as a reader meets them."""

import json
import re

import pytest

from sass2mlir.pages import page as pages
from sass2mlir.pages.rewrite import write_rewrite_page
from sass2mlir.pipeline.registry import plan_for
from sass2mlir.pipeline.rewriting import Work, rewrite_file
from sass2mlir.pipeline.selection import choose
from tests.support.hostile import MARKUP, OBEYED, hostile_cubin
from tools.toolchain import KERNELS, compile_cubin


def checked(sass2mlir, page, file, kernel):
    options = "--kernel", kernel, "--launch", KERNELS / f"{file}.json", "--html", page, "--json"
    (report,) = json.loads(sass2mlir("check", compile_cubin(KERNELS / f"{file}.cu"), *options).out)["kernels"]
    return {each["contract"]: each for each in report["contracts"]}


def test_a_hidden_difference_is_shown_side_by_side(sass2mlir, browser, page):
    cubin = compile_cubin(KERNELS / "same_text.cu")
    assert sass2mlir("diff", cubin, cubin, "--kernel", "*a", "--against", "*b", "--html", page).status == 1
    browser.open(page)
    assert browser.texts(".half.removed .text") == browser.texts(".half.added .text") != []
    assert browser.texts(".line.note") == ["NaN payload: 0x7fc00001 -> 0x7fc12345"]
    assert not browser.texts("#plain")


def test_a_race_has_its_evidence_and_its_timeline(sass2mlir, browser, page):
    found = checked(sass2mlir, page, "named_barriers", "handoff_bad_overwrite")
    browser.open(page)
    assert dict(zip(browser.texts(".finding summary b"), browser.texts(".finding .badge"), strict=True)) == {
        name: each["verdict"] for name, each in found.items()
    }
    assert browser.texts(".finding.bad .reason") == [found["races"]["reason"].replace("`", "")]
    assert set(browser.texts(".rule")) == {rule for each in found.values() for rule in each["trusted"]}
    assert any("in all blocks of the launch" in text for text in browser.texts(".finding.good dd"))
    assert browser.texts(".labels text") == ["warp 0", "warp 1"]
    assert browser.texts(".event.fault .letter") == ["W", "R"]
    assert "bar 1" in browser.texts(".event .subject")
    browser.click(".event.fault")
    assert browser.texts(".line.selected.fault .text") == found["races"]["instructions"][1:]


def test_a_deadlock_shows_who_waits_for_what(sass2mlir, browser, page):
    checked(sass2mlir, page, "named_barriers", "crossed_bad")
    browser.open(page)
    assert browser.texts(".event.fault .subject") == ["bar 1", "bar 2"]
    assert browser.texts(".lack") == ["32 of 64 threads"] * 2


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_rewrite_shows_its_passes_and_both_codes(browser, page, unfused, tmp_path, is_in_place):
    (source := tmp_path / "in.cubin").write_bytes(unfused.read_bytes())
    selection, output = choose(source, "horner_f32"), source if is_in_place else tmp_path / "out.cubin"
    result = rewrite_file(Work(selection, plan_for("fma", "contract", False)), output)
    write_rewrite_page(page, selection, output, result)
    browser.open(page)
    assert browser.texts(".pass > summary .edits") == ["36 edits"]
    assert "equivalence" in browser.texts(".pass .finding.good b")
    assert browser.texts(".figure .value")[0].startswith("145 → 109")
    browser.type(".tools input[type=search]", "FFMA")
    before, after = (" ".join(browser.texts(f".pane .half:nth-child({side}) .text")) for side in (1, 2))
    assert ("FMUL" in before, "FFMA" in before, "FFMA" in after) == (True, False, True)
    assert len(browser.texts(".curve")) == 2


def test_a_long_listing_makes_only_the_lines_in_view(sass2mlir, browser, page, unfused):
    sass2mlir("check", unfused, "--kernel", "sgemm", "--contracts", "encoding", "--html", page)
    (kernel,) = json.loads(sass2mlir("disasm", unfused, "--kernel", "sgemm", "--json").out)["kernels"]
    last = next(each for each in reversed(kernel["instructions"]) if "STG" in each["text"])
    browser.open(page)
    assert len(browser.texts(".pane .line")) < 100 < len(kernel["instructions"]) / 8
    assert len(browser.texts(".edge.back")) == 1
    browser.type(".tools input[type=search]", hex(last["offset"]))
    assert browser.texts(".line.selected .text") == [last["text"]]
    assert browser.texts(".block.current .address") == browser.texts(".block .address")[-1:]
    browser.click(".block")
    assert browser.texts(".line.selected .offset") == ["0000"]


def test_many_kernels_are_filtered_and_the_page_is_bounded(sass2mlir, browser, page, unfused, monkeypatch):
    monkeypatch.setattr(pages, "_MOST_INSTRUCTIONS", 1)
    monkeypatch.setattr(pages, "_MOST_QUIET_INSTRUCTIONS", 1)
    sass2mlir("diff", unfused, compile_cubin(KERNELS / "workloads.cu"), "--html", page)
    assert page.read_text().count('id="code-') == 1
    browser.open(page)
    assert len(browser.texts("nav a")) == 10
    browser.type("nav input", "RELU")
    assert browser.texts("nav a") == ["relu"]
    browser.evaluate("document.querySelector('nav a').click()")
    assert browser.texts("h2 > *") == ["same", "relu"]
    assert "--kernel" in browser.texts("main .caption")[0]


def test_a_profile_shows_its_counts_beside_the_code(sass2mlir, browser, page, unfused):
    options = "--kernel", "horner_f32", "--launch", KERNELS / "workloads_tiny.json", "--html", page, "--json"
    (profile,) = json.loads(sass2mlir("profile", unfused, *options).out)["kernels"]
    browser.open(page)
    assert browser.texts(".bars .number") == [f"{each:,}" for each in profile["totals"]["pipes"].values()]
    browser.click("tr.link")
    (offset,), (runs, *_) = browser.texts(".line.selected .offset"), browser.texts(".line.selected .figure")
    assert browser.texts("tr.link td")[0].startswith(offset)
    assert runs == f"{profile['instructions'][int(offset, 16) // 16]['counts']['warps']:,}"


@pytest.mark.parametrize("command", ["check {a} --block 64", "diff {a} {b}", "profile {a}"])
def test_names_stay_text(sass2mlir, browser, page, tmp_path, command):
    a, b = hostile_cubin(tmp_path / "<i>\u202e.cubin"), hostile_cubin(tmp_path / "b.cubin", factor=5)
    sass2mlir(*(word.format(a=a, b=b) for word in command.split()), "--html", page)
    assert not re.search("<img|<i>", page.read_text())
    browser.open(page)
    browser.type("nav input", "onerror")
    browser.evaluate("document.querySelector('nav a').click()")
    assert MARKUP in browser.texts("h2 .name")[0]
    assert not OBEYED.search("".join(browser.texts("#app, title")))
    assert not browser.texts("img")
