"""`python -m tools.gemm build FOLDER`, then `run FOLDER` and `sanitize FOLDER` where the GPU is."""

import argparse
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from tools.gemm.cases import all_cases, read_rewrites


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.gemm", description=__doc__)
    parser.add_argument("command", choices=("build", "run", "sanitize", "mutants"))
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/gemm"))
    parser.add_argument("--only", default="*", metavar="GLOB", help="of the cases' names")
    parser.add_argument("--also", nargs="+", default=(), metavar="PASSES", help="more variants to build")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N")
    parser.add_argument("--count", type=int, default=60, metavar="N", help="of mutants, for each source")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    given = parser.parse_args()
    cases = [case for case in all_cases() if fnmatchcase(case.name, given.only)]
    if given.command == "mutants":
        from tools.gemm.build import to_mutate
        from tools.retile.mutants import campaign

        return not campaign(to_mutate(), given.count, given.seed, given.jobs)
    if given.command == "build":
        from tools.gemm.build import build

        return not build(given.folder, cases, given.also, given.jobs)
    if not (cases := [case for case in cases if (given.folder / case.name / "rewrites.json").exists()]):
        parser.error(f"{given.folder} has no such case")
    if given.command == "sanitize":
        from tools.retile.sanitizers import sanitize

        folders = [given.folder / case.name for case in cases]
        return not sanitize(
            [(cubin, each / "launch.json") for each in folders for cubin in read_rewrites(each)]
        )
    from tools.gemm.run import run

    return not run(given.folder, cases)


if __name__ == "__main__":
    sys.exit(main())
