"""An edit inherits these contracts from its source. Any other kernel has to be executed."""

from sass2mlir.binary.attributes import required_threads
from sass2mlir.contracts.verdict import Subject, Verdict, proved
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.fit import Sizes

# All that synchronizes or may touch shared memory, but for LDSM, which may go if its result is dead.
_OPCODES = """
    ACQBULK ARRIVES ATOM ATOMS BAR BGMMA DEPBAR FENCE HGMMA IGMMA LD LDGDEPBAR LDGSTS LDS MEMBAR QGMMA REDAS
    ST STAS STS STSM SYNCS UBLKCP UBLKRED UCGABAR_ARV UCGABAR_WAIT USETMAXREG UTMACMDFLUSH UTMALDG UTMAREDG
    UTMASTG WARPGROUP WARPSYNC"""
_EVENTS = frozenset(_OPCODES.split())
_INHERITED = "inherited: it synchronizes and accesses shared memory as its source does, in the same order"


def verdict_on(contract: str, subject: Subject) -> Verdict:
    """That operands and waits are the source's is the claim of `equivalence` and `completion`."""
    edit = subject.edit
    if edit and not edit.by_hand and edit.original.analysis(_events) == subject.kernel.analysis(_events):
        return proved(_INHERITED)
    return executed(contract, subject)


def executed(contract: str, subject: Subject) -> Verdict:
    from sass2mlir.contracts.concurrency.findings import Contract
    from sass2mlir.contracts.concurrency.setting import generalized
    from sass2mlir.contracts.concurrency.verdicts import Analysis

    launch = subject.launch or Sizes(subject.block or required_threads(subject.kernel.function))
    if not isinstance(launch, Sizes):
        launch = generalized(launch, subject.premises.varied)
    return subject.kernel.analysis(Analysis(launch, subject.premises))[Contract(contract)]


def _events(kernel: Kernel) -> list[tuple[str, tuple[str, ...]]]:
    return [operation[:2] for operation, _, _ in kernel.instructions if operation.opcode in _EVENTS]
