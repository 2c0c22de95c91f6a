"""`python -m tools.hardware build FOLDER`, then `python -m tools.hardware run FOLDER` where the GPU is."""

import argparse
import os
import sys
from pathlib import Path

from sass2mlir.errors import BadInputError
from tools.hardware.manifest import CHECKS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.hardware", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    building = commands.add_parser("build", help="compile and rewrite the cases; needs no GPU")
    running = commands.add_parser("run", help="run the cases on a Hopper GPU")
    for command in (building, running):
        command.add_argument("folder", type=Path)
        command.add_argument(
            "--only", default="*", metavar="GLOB,...", help=f"cases, or: {', '.join(CHECKS)}"
        )
    building.add_argument("--attention", type=Path, metavar="FOLDER", help="holds FlashAttention-2's cubins")
    building.add_argument("--variants", type=int, default=64, metavar="N", help="of a small kernel")
    building.add_argument("--candidates", type=int, default=60, metavar="N", help="of a kernel, for tune")
    building.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N")
    running.add_argument("--json", type=Path, metavar="FILE", help="default: results.json in the folder")
    running.add_argument("--timeout", type=float, default=120, metavar="SECONDS", help="for each case")
    running.add_argument(
        "--budget", type=float, default=40, metavar="SECONDS", help="for tune, on top of that"
    )
    given = parser.parse_args()
    try:
        if given.command == "build":
            from tools.hardware.build import Effort, build

            effort = Effort(given.variants, given.candidates)
            passed = build(given.folder, given.only, given.attention, effort, given.jobs)
        else:
            from tools.hardware.run import run

            destination = given.json or given.folder / "results.json"
            passed = run(given.folder, given.only, destination, given.timeout, given.budget)
    except BadInputError as error:
        parser.exit(2, f"{error}\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
