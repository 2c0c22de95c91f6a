"""`python -m tools.record build FOLDER`, then `run FOLDER` where the GPU is, and then `pack FOLDER`."""

import argparse
import sys
from pathlib import Path

from sass2mlir.errors import BadInputError
from tools.record.cases import cases
from tools.record.folder import write_cases
from tools.record.pack import pack
from tools.record.recording import RECORDING
from tools.record.run import run


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.record", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    building = commands.add_parser("build", help="choose the cases and assemble their kernel; needs no GPU")
    running = commands.add_parser("run", help="run them on a Hopper GPU")
    packing = commands.add_parser(
        "pack", help="hold the meanings against the results, and write the recording"
    )
    for command in (building, running, packing):
        command.add_argument("folder", type=Path)
    building.add_argument("--seed", type=int, default=0, help="of the cases and their operands")
    building.add_argument("--every", action="store_true", help="each combination of modifiers in each form")
    running.add_argument("--timeout", type=float, default=300, metavar="SECONDS", help="for the whole run")
    packing.add_argument(
        "--into", type=Path, default=RECORDING, metavar="FILE", help="default: the committed one"
    )
    given = parser.parse_args()
    try:
        if given.command == "build":
            chosen = cases(given.seed, given.every)
            write_cases(given.folder, given.seed, chosen)
            print(f"{len(chosen)} cases")
            return 0
        if given.command == "pack":
            return 0 if pack(given.folder, given.into) else 1
        return 0 if run(given.folder, given.timeout) else 1
    except BadInputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    sys.exit(main())
