import pytest

from sass2mlir.binary.cubin import Cubin
from sass2mlir.machine.emulate import emulate


@pytest.fixture
def run():
    def run(case, **options):
        return emulate(Cubin.parse(case.cubin), case.launches, case.contents, step_limit=20_000, **options)

    return run
