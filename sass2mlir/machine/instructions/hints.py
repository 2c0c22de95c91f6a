"""Instructions with no effect here, where there are no caches and every access is seen by all at once."""

from sass2mlir.machine.site import Handler, Preparer, Site

_OPCODES = "NOP MEMBAR ERRBAR CGAERRBAR CCTL CCTLL PMTRIG"


def _ignore(_site: Site) -> Handler:
    return lambda *_: None


PREPARERS: dict[str, Preparer] = dict.fromkeys(_OPCODES.split(), _ignore)
