"""`python -m tools.retile build FOLDER`, then `run FOLDER` and `sanitize FOLDER` where the GPU is."""

import argparse
import os
import sys
from pathlib import Path

from tools.retile.cases import read_cases


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.retile", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    building = commands.add_parser("build", help="compile and rewrite the cases; needs Triton, and no GPU")
    running = commands.add_parser("run", help="check and time the cases; needs PyTorch and a Hopper GPU")
    sanitizing = commands.add_parser("sanitize", help="run each new kernel under memcheck and synccheck")
    mutating = commands.add_parser("mutants", help="recover single-instruction mutants; needs no GPU")
    for command in (building, running, sanitizing):
        command.add_argument("folder", type=Path)
        command.add_argument("--only", default="*", metavar="GLOB", help="of the cases' names")
    for command in (building, mutating):
        command.add_argument(
            "--attention", type=Path, metavar="FOLDER", help="holds FlashAttention-2's cubins"
        )
        command.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N")
    mutating.add_argument("--count", type=int, default=40, metavar="N", help="for each source")
    mutating.add_argument("--seed", type=int, default=0, metavar="N")
    given = parser.parse_args()
    if given.command == "build":
        from tools.retile.build import build

        return not build(given.folder, given.only, given.attention, given.jobs)
    if given.command == "mutants":
        from tools.retile.build import to_mutate
        from tools.retile.mutants import campaign

        return not campaign(to_mutate(given.attention), given.count, given.seed, given.jobs)
    if not (cases := read_cases(given.folder, given.only)):
        parser.error(f"{given.folder} has no such case")
    if given.command == "sanitize":
        from tools.retile.sanitizers import sanitize, smallest_runs

        return not sanitize(smallest_runs(cases))
    from tools.retile.run import run

    return not run(cases, given.folder / "results.json")


if __name__ == "__main__":
    sys.exit(main())
