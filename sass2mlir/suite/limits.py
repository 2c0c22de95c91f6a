"""What a case may not exceed. The file of cases and the suite's manifest spell these alike."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sass2mlir.launch.document import Node

LIMIT_KEYS = ("tolerance", "max_slowdown", "timeout")
UNTIMED = "none"
_LARGEST_TOLERANCE = 0.1  # beyond it, hardly any result would be wrong
_LONGEST_TIMEOUT = 86_400


@dataclass(frozen=True, slots=True)
class Limits:
    tolerance: float | None = None  # None follows from the policy
    max_slowdown: float | None = 5.0  # in percent; None is not timed
    timeout: float = 60.0

    def spelled(self) -> dict[str, object]:
        slowdown = UNTIMED if self.max_slowdown is None else f"{self.max_slowdown:.3f}%"
        tolerance = {} if self.tolerance is None else {"tolerance": self.tolerance}
        return {**tolerance, "max_slowdown": slowdown, "timeout": self.timeout}


def read_limits(fields: Mapping[str, Node]) -> Limits:
    default = Limits()
    return Limits(
        _tolerance(fields["tolerance"]) if "tolerance" in fields else default.tolerance,
        read_slowdown(fields["max_slowdown"]) if "max_slowdown" in fields else default.max_slowdown,
        read_timeout(fields["timeout"]) if "timeout" in fields else default.timeout,
    )


def read_slowdown(node: Node) -> float | None:
    """Only with its sign, since a bare 1.05 could be a ratio, a fraction or a percentage."""
    if node.value == UNTIMED or node.value is False:
        return None
    match = re.fullmatch(r"([0-9]{1,6}(\.[0-9]+)?) ?%", str(node.value))
    if not match:
        node.expected(f'a percentage such as "5%", or "{UNTIMED}"')
    return float(match[1])


def read_timeout(node: Node) -> float:
    if not 0 < node.number() <= _LONGEST_TIMEOUT:
        node.expected(f"a positive number of seconds, up to {_LONGEST_TIMEOUT}")
    return float(node.number())


def _tolerance(node: Node) -> float:
    if not 0 <= node.number() <= _LARGEST_TOLERANCE:
        node.expected(f"a relative error from 0 to {_LARGEST_TOLERANCE}, such as 1e-5")
    return float(node.number())
