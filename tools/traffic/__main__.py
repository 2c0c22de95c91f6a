"""`python -m tools.traffic build FOLDER`, then `run FOLDER` and `sanitize FOLDER` where the GPU is."""

import argparse
import os
import sys
from pathlib import Path

_MOST_SANITIZED = 1 << 16  # bytes of a launch file


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.traffic", description=__doc__)
    parser.add_argument("command", choices=("build", "run", "sanitize"))
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/traffic"))
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N")
    given = parser.parse_args()
    if given.command == "build":
        from tools.traffic.build import build

        return not build(given.folder, given.jobs)
    if given.command == "sanitize":
        from tools.retile.sanitizers import sanitize

        files = (
            each
            for each in sorted(given.folder.glob("*/checked.json"))
            if each.stat().st_size < _MOST_SANITIZED
        )
        return not sanitize([(each.with_name("output.cubin"), each) for each in files])
    from tools.traffic.run import run

    return not run(given.folder)


if __name__ == "__main__":
    sys.exit(main())
