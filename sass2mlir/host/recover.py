"""Follow kernel registrations to their launch sites."""

import mmap

from sass2mlir.host.model import HostLaunches


def recover_launches(data: bytes | mmap.mmap) -> HostLaunches:
    """Read an executable, a shared library or an object. Anything else has an obstacle, and nothing raises."""
    return HostLaunches(obstacle="host code is not read yet")
