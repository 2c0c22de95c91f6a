"""`sass2mlir check` on one kernel, as the tests of synchronization use it."""

import json
import re

from tools.toolchain import KERNELS

EXECUTING = "barriers,races,footprint"


def kernels_of(source):
    return re.findall(r"^(?:KERNEL|PAIRED)\((\w+)\)", (KERNELS / source).read_text(), re.MULTILINE)


def launch_file(folder, kernel, block, *, grid=2, dynamic_shared=0, **scalars):
    """For a kernel that takes `int *p`, and then these integers."""
    arguments = [{"name": "p", "buffer": "i32", "count": 1 << 16, "fill": "uniform"}]
    arguments += ({"name": name, "scalar": "i32", "value": value} for name, value in scalars.items())
    launch = {"kernel": kernel, "grid": [grid, 1, 1], "block": [block, 1, 1], "args": arguments}
    path = folder / "launch.json"
    path.write_text(json.dumps({"version": 1, "launches": [launch | {"dynamic_shared": dynamic_shared}]}))
    return path


def findings(sass2mlir, cubin, *options):
    """By contract. The exit status must be that of the gravest."""
    result = sass2mlir("check", cubin, "--json", *options)
    assert result.status != 2, result.err
    (kernel,) = json.loads(result.out)["kernels"]
    found = {each["contract"]: each for each in kernel["contracts"]}
    verdicts = {each["verdict"] for each in found.values()}
    assert result.status == (1 if "violated" in verdicts else 3 if "unknown" in verdicts else 0)
    return found


def failures(found):
    return {contract: each["reason"] for contract, each in found.items() if each["verdict"] != "proved"}


def violated(found):
    return {contract for contract, each in found.items() if each["verdict"] == "violated"}
