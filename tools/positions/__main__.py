import argparse
from pathlib import Path

from tools.positions import compare

parser = argparse.ArgumentParser(description="Compare the code positions of a cubin and its padded copy.")
parser.add_argument("original", type=Path)
parser.add_argument("padded", type=Path)
arguments = parser.parse_args()
comparison = compare(arguments.original, arguments.padded)
for kind, count in sorted(comparison.compared.items()):
    print(f"{count:10,}  {kind}")
print(*comparison.misplaced, sep="\n", end="\n" * bool(comparison.misplaced))
print(f"{comparison.inserted:,} NOPs inserted, {len(comparison.misplaced):,} positions misplaced")
raise SystemExit(bool(comparison.misplaced))
