"""`python -m tools.hardware build FOLDER`, then `python -m tools.hardware run FOLDER` where the GPU is."""

import argparse
import sys
from pathlib import Path

from sass2mlir.errors import BadInputError
from tools.hardware.build import build
from tools.hardware.run import run


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.hardware", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    building = commands.add_parser("build", help="compile and rewrite the cases; needs no GPU")
    running = commands.add_parser("run", help="run the cases on a Hopper GPU")
    for command in (building, running):
        command.add_argument("folder", type=Path)
        command.add_argument("--only", default="*", metavar="GLOB", help="just the cases with such a name")
    building.add_argument("--attention", type=Path, metavar="FOLDER", help="holds FlashAttention-2's cubins")
    running.add_argument("--json", type=Path, metavar="FILE", help="default: results.json in the folder")
    running.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="for each case")
    given = parser.parse_args()
    try:
        if given.command == "build":
            passed = build(given.folder, given.only, given.attention)
        else:
            passed = run(given.folder, given.only, given.json or given.folder / "results.json", given.timeout)
    except BadInputError as error:
        parser.exit(2, f"{error}\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
