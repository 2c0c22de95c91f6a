"""What `build` leaves for `run`: a list of cases, each with a folder of its own."""

import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.document import read_document
from tools.toolchain import ROOT

ORIGINAL, RECOMPILED, TUNED, BOTH_GRANTS = "original", "recompiled", "tuned", "contract,ftz"

UNTIMED = ("pad", "variants", "constructs")
CHECKS = (*UNTIMED, "mutants", "speed", "fma", "contract", "attention", "attention-others", "tune")

# Each rewrite's name, and its options. The densest `pad` moves every instruction away from its neighbours.
REWRITES: dict[str, dict[str, tuple[str, ...]]] = {
    "pad": {
        f"pad-every-{every}": ("--passes", f"pad{{seed={seed} every={every}}}")
        for seed, every in enumerate((1, 3, 7), 1)
    },
    "speed": {"resched": ("--passes", "resched"), "default": (), "schedule": ("--passes", "schedule")},
    "fma": {"fma": ("--numerics", "contract", "--passes", "fma")},
    "contract": {"contract": ("--numerics", "contract")},
    "attention": {policy: ("--numerics", policy) for policy in ("contract", "ftz", BOTH_GRANTS)},
    "attention-others": {BOTH_GRANTS: ("--numerics", BOTH_GRANTS)},
}

_REWRITING = ("binary", "codegen", "emit", "ir", "isa", "kernel", "pipeline", "../contracts", "../passes")


@dataclass(frozen=True)
class Case:
    check: str  # one of CHECKS
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def launch_file(self) -> Path:
        return self.folder / "launch.json"

    @property
    def catalogue(self) -> Path:
        return self.folder / "candidates"

    @property
    def stamp(self) -> Path:
        """Written last. It begins with the hash of the sources that built the case."""
        return self.folder / "stamp"

    @property
    def is_current(self) -> bool:
        return self.stamp.is_file() and self.stamp.read_text().startswith(sources_hash())

    def cubin(self, build: str) -> Path:
        return self.folder / f"{build.replace(',', '-')}.cubin"

    def report(self, rewrite: str) -> Path:
        return self.cubin(rewrite).with_suffix(".json")

    def matches(self, globs: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in globs.split(",") for name in (self.name, self.check))


@functools.cache
def sources_hash() -> str:
    """Of the code that decides what a rewrite gives."""
    files = (path for folder in _REWRITING for path in sorted((ROOT / "sass2mlir" / folder).rglob("*.*")))
    sources = (path.read_bytes() for path in files if "__pycache__" not in path.parts)
    return hashlib.sha256(b"".join(sources)).hexdigest()


def write_manifest(folder: Path, cases: Iterable[Case], missing: Iterable[str]) -> None:
    manifest = {"cases": {case.name: case.check for case in cases}, "missing": list(missing)}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1))


def read_manifest(folder: Path) -> tuple[list[Case], list[str]]:
    """The cases, and what could not be built."""
    if not (folder / "manifest.json").is_file():
        raise BadInputError(f"{folder} has no manifest.json: `build` writes it")
    fields = read_document(folder / "manifest.json").fields(("cases", "missing"))
    cases = [Case(check.text(), folder / name) for name, check in fields["cases"].members().items()]
    return cases, [item.text() for item in fields["missing"].items()]


def choose(cases: list[Case], globs: str) -> list[Case]:
    for glob in globs.split(","):
        if not any(case.matches(glob) for case in cases):
            raise BadInputError(f"no case matches {glob!r}")
    return [case for case in cases if case.matches(globs)]
