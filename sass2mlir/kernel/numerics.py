"""The numerical policy: what a user allows a rewrite to change. With nothing granted it is `exact`."""

from enum import StrEnum
from typing import TypeAlias


class Grant(StrEnum):
    CONTRACT = "contract"  # a multiply and an add may round once
    FTZ = "ftz"  # subnormals may flush to zero
    REASSOCIATE = "reassociate"  # accumulation order and rounding points may change


Numerics: TypeAlias = frozenset[Grant]
EXACT: Numerics = frozenset()
ANY_ROUNDING: Numerics = frozenset(Grant)  # what a new program for the same function needs
