"""The contracts that need no original, on a kernel as it stands."""

from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import CONTRACTS, NEED_AN_ORIGINAL, judge
from sass2mlir.contracts.verdict import Subject
from sass2mlir.errors import BadInputError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Dimensions
from sass2mlir.pipeline.results import CheckReport, findings_in


def parse_contracts(text: str) -> tuple[str, ...]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in CONTRACTS:
            raise BadInputError(f"unknown contract '{name}': choose from {', '.join(CONTRACTS)}")
        if name in NEED_AN_ORIGINAL:
            raise BadInputError(f"the contract '{name}' compares with an original, so only `rewrite` runs it")
    return tuple(dict.fromkeys(names))


def check_kernel(
    contracts: tuple[str, ...], function: Function, blocks: tuple[Dimensions, ...] = ()
) -> CheckReport:
    kernel = decode_kernel(function)
    return CheckReport(function.name, findings_in(kernel, judge(Subject(kernel), contracts, blocks)))
