"""Profiles as JSON, a kernel at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from sass2mlir.profile.model import KernelProfile

if TYPE_CHECKING:
    from sass2mlir.pipeline.holdings import Holdings

PROFILE_VERSION = 1


def document(profiles: Iterable[KernelProfile], holdings: "Holdings | None" = None) -> Iterator[str]:
    yield f'{{"version": {PROFILE_VERSION}, "kernels": ['
    for number, profile in enumerate(profiles):
        yield f"{',' * (number > 0)}\n{json.dumps(profile, default=_fields)}"
    yield f'], "container": {json.dumps(holdings.document())}}}\n' if holdings else "]}\n"


def _fields(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__slots__}
