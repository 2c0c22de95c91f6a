"""`python -m tools.timing build FOLDER`, then `run FOLDER` where the GPU is, and then `report FOLDER`."""

import argparse
import sys
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.isa.timing.measured import DATA
from tools.timing.build import build
from tools.timing.folder import STAGES
from tools.timing.report import report
from tools.timing.run import run


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.timing", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    building = commands.add_parser("build", help="assemble the probes and the mutants; needs no GPU")
    running = commands.add_parser("run", help="run them on a Hopper GPU")
    for command in (building, running):
        command.add_argument("folder", type=Path)
        command.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="just these stages")
    reporting = commands.add_parser("report", help="write the tables, and hold the checker against them")
    reporting.add_argument("folder", type=Path)
    reporting.add_argument("--into", type=Path, default=DATA, metavar="FOLDER", help="default: isa/data")
    running.add_argument("--timeout", type=float, default=300, metavar="SECONDS", help="for the whole run")
    given = parser.parse_args()
    try:
        if given.command == "build":
            build(given.folder, given.only)
            return 0
        if given.command == "report":
            return 0 if report(given.folder, given.into) else 1
        return 0 if run(given.folder, given.only, given.timeout) else 1
    except BadInputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    sys.exit(main())
