"""Tests on a real Hopper GPU. Where there is none they are skipped, and say so."""

import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.driver import Gpu


@pytest.fixture(scope="session", autouse=True)
def hopper():
    try:
        Gpu(time_limit=1)
    except BadInputError as error:
        pytest.skip(str(error))
