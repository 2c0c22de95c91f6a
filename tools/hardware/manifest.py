"""What `build` leaves for `run`: a list of cases, each with a folder of its own."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.document import read_document

ORIGINAL, RECOMPILED = "original", "recompiled"

# Each rewrite's name, and its options. The densest moves every instruction away from its neighbours.
REWRITES: dict[str, dict[str, tuple[str, ...]]] = {
    "pad": {
        f"pad-every-{every}": ("--passes", f"pad{{seed={seed} every={every}}}")
        for seed, every in enumerate((1, 3, 7), 1)
    },
    "fma": {"fma": ("--passes", "fma", "--numerics", "contract")},
}


@dataclass(frozen=True)
class Case:
    check: str  # a key of REWRITES
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def launch_file(self) -> Path:
        return self.folder / "launch.json"

    def cubin(self, build: str) -> Path:
        return self.folder / f"{build}.cubin"

    def report(self, rewrite: str) -> Path:
        return self.folder / f"{rewrite}.json"


def write_manifest(folder: Path, cases: Iterable[Case], missing: Iterable[str]) -> None:
    manifest = {"cases": {case.name: case.check for case in cases}, "missing": list(missing)}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1))


def read_manifest(folder: Path, glob: str) -> tuple[list[Case], list[str]]:
    """The cases, and what could not be built."""
    if not (folder / "manifest.json").is_file():
        raise BadInputError(f"{folder} has no manifest.json: `build` writes it")
    fields = read_document(folder / "manifest.json").fields(("cases", "missing"))
    cases = [Case(check.text(), folder / name) for name, check in fields["cases"].members().items()]
    if not (chosen := [case for case in cases if fnmatchcase(case.name, glob)]):
        raise BadInputError(f"no case matches {glob!r}")
    return chosen, [item.text() for item in fields["missing"].items()]
