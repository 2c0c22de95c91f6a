"""Logs in compute-sanitizer's format, and whom they blame."""

import pytest

from sass2mlir.suite.sanitizer import blame, read_report


def overrun(function="decay", offset="0xd0", access="write", thread=104):
    return (
        f"Invalid __global__ {access} of size 4 bytes\n"
        f"    at {function}+{offset} in decay.cu:9\n"
        f"    by thread ({thread},0,0) in block (7,0,0)\n"
        f"    Access to 0x7f0000000f{thread:x} is out of bounds\n"
        "    and is 1 bytes after the nearest allocation at 0x7f0000000000 of size 4,000 bytes\n"
    )


def race(first, second):
    return (
        f"Error: Race reported between Write access at decay+{first}\n"
        f"    and Read access at decay+{second} [32 hazards]\n"
    )


def report(*messages, summary=None):
    summary = f"ERROR SUMMARY: {len(messages)} errors" if summary is None else summary
    lines = "\n".join(["COMPUTE-SANITIZER\n" + "\n".join(messages), summary]).splitlines()
    return read_report("".join(f"========= {line}\n" for line in lines))


RACES = "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"


@pytest.mark.parametrize(
    ("rewritten", "original", "passes", "words"),
    [
        (report(), report(), True, "found nothing"),
        (report(overrun()), report(), False, "Invalid __global__ write of size 4 bytes at decay+0xd0"),
        (
            report(overrun(offset="0x1f0"), overrun(offset="0x1f0", thread=105)),
            report(overrun()),
            True,
            "Invalid __global__ write in decay, which the original has too",
        ),
        (report(overrun(access="read")), report(overrun()), False, "Invalid __global__ read"),
        (report(overrun("other")), report(overrun()), False, "at other+0xd0"),
        (report(overrun(), overrun(offset="0xe0")), report(overrun()), False, "at 2 places"),
        (report(race("0x10", "0x20"), summary=RACES), report(), False, "Race reported between"),
        (
            report(race("0x10", "0x20"), summary=RACES),
            report(race("0x50", "0x90"), summary=RACES),
            True,
            "Race reported in decay, which the original has too",
        ),
        (report("Error: Device not supported\n"), report(), False, "Device not supported"),
        (report(summary=""), report(), False, "no summary"),
        (read_report(""), report(), False, "no summary"),
        (
            report(overrun(), summary="ERROR SUMMARY: 20,000 errors"),
            report(overrun()),
            False,
            "not check all",
        ),
    ],
)
def test_blame(rewritten, original, passes, words):
    problems, notes, _ = blame("tool", rewritten, original)
    assert (not problems) == passes
    assert words in "\n".join([*(problem.text for problem in problems), *notes])
