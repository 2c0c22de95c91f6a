import pytest

from sass2mlir.launch.model import POINTER_SIZE, Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.machine.emulate import emulate
from tests.support.assemble import assemble

# R0 is the thread's index, and R2 points at its word of `data`. The label `end` stores R4 there.
_PROLOGUE = "S2R R0, SR_TID.X; LDC.64 R2, c[0x0][0x210]; IMAD.WIDE.U32 R2, R0, 0x4, R2"
_EPILOGUE = "end: STG.E desc[UR4][R2.64], R4; EXIT"


@pytest.fixture
def emulated():
    """Runs lines of SASS, and gives each thread's word."""

    def run(source, threads=32, grid=1, **options):
        data = Buffer("data", Element.U32, threads, Fill.UNIFORM)
        argument = Argument("data", bytes(POINTER_SIZE), (Pointer(0, data),))
        launch = Launch("k", (grid, 1, 1), (threads, 1, 1), arguments=(argument,))
        function = assemble(f"{_PROLOGUE}\n{source}\n{_EPILOGUE}").function
        return emulate([function], [launch], **options)["data"].tolist()

    return run
