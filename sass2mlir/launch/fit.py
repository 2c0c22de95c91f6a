"""Whether a launch suits a kernel. The `launch` contract, the runtime and the adapter all ask here."""

from dataclasses import dataclass

from sass2mlir.launch.model import Dimensions


@dataclass(frozen=True, slots=True)
class Sizes:
    """A launch of which the arguments are not known, as in host code. What is None is not known either."""

    block: Dimensions | None = None
    dynamic_shared: int | None = None
    grid: Dimensions | None = None
    cluster: Dimensions | None = None
