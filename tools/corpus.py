"""Fetch the vendor corpus named in corpus.toml: `python -m tools.corpus [LIBRARY...]`."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

from tools.toolchain import CACHE, CUOBJDUMP, output_of

MANIFEST: dict[str, dict[str, str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
CORPUS = CACHE / "corpus"


def libraries(*uses: str) -> list[str]:
    return [name for name, entry in MANIFEST.items() if entry["use"] in uses]


def cubins(library: str) -> list[Path]:
    """The library's sm_90 and sm_90a cubins, fetched on first use."""
    folder = CORPUS / library
    if not folder.exists():
        CORPUS.mkdir(parents=True, exist_ok=True)
        with (CORPUS / f"{library}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _fetch(MANIFEST[library], folder)
    return sorted(folder.glob("*.cubin"))


def shared_library(library: str, name: str, folder: Path) -> Path:
    """One whole file of the library's wheel. Unless that is installed, it is fetched into the folder."""
    package, _, version = MANIFEST[library]["wheel"].partition("==")
    for installed in metadata.distributions(name=package):
        if installed.version == version:
            return next(Path(str(file.locate())) for file in installed.files or () if file.name == name)
    with _wheel(MANIFEST[library]["wheel"], folder) as wheel:
        return Path(wheel.extract(next(each for each in wheel.namelist() if each.endswith(name)), folder))


def _wheel(requirement: str, folder: Path) -> zipfile.ZipFile:
    output_of(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder, requirement)
    return zipfile.ZipFile(next(folder.glob("*.whl")))


def _fetch(entry: dict[str, str], folder: Path) -> None:
    requirement, only = entry["wheel"], entry.get("only", "")
    cuobjdump = os.environ.get("CUOBJDUMP_12") if "old" in entry else str(CUOBJDUMP)
    if cuobjdump is None:
        raise SystemExit(f"{requirement} needs an older cuobjdump: set CUOBJDUMP_12")
    with tempfile.TemporaryDirectory(dir=CORPUS) as name:
        scratch = Path(name)
        extracted = scratch / "cubins"
        extracted.mkdir()
        with _wheel(requirement, scratch) as wheel:
            for member in wheel.namelist():
                if ".so" in Path(member).suffixes and member.endswith(only):
                    # A library without device code makes cuobjdump fail, which is no error here.
                    command = [cuobjdump, "-xelf", "sm_90", wheel.extract(member, scratch)]
                    subprocess.run(command, cwd=extracted, capture_output=True, check=False)
        shutil.move(extracted, folder)


if __name__ == "__main__":
    for library in sys.argv[1:] or MANIFEST:
        print(f"{library}: {len(cubins(library))} cubins")
