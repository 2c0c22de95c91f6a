"""A graph has its host arguments built in, so a call with others must be refused."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.live.arguments import Example


@dataclasses.dataclass
class Settings:
    causal: bool = True


def function(scale, sizes, settings=None):
    pass


def test_the_same_values_fit_by_position_or_by_name():
    example = Example(function, (float("nan"), [1, np.arange(3)]), {})
    assert example.tensors_of((), {"sizes": [1, np.arange(3)], "scale": float("nan")}) == {}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((-0.0, [1, np.arange(3)]), "scale has the value -0.0"),
        ((0, [1, np.arange(3)]), "scale has the type 'int'"),
        ((0.0, [1, np.arange(1, 4)]), r"sizes\[1\] has the contents"),
        ((0.0, [1]), r"sizes\[1\] is missing"),
        ((0.0, [1, np.arange(3)], None), "settings was not given"),
    ],
)
def test_other_values_are_named(arguments, words):
    with pytest.raises(BadInputError, match=words):
        Example(function, (0.0, [1, np.arange(3)]), {}).tensors_of(arguments, {})


def test_an_object_that_was_changed_in_place_is_refused():
    example = Example(function, arguments := (1, 2, Settings()), {})
    arguments[2].causal = False
    with pytest.raises(BadInputError, match="causal"):
        example.tensors_of(arguments, {})


def test_the_public_names_import_no_framework_and_no_mlir():
    names = "from sass2mlir import *; from sass2mlir.runtime import *; import sys"
    heavy = "print(sys.modules.keys() & {'torch', 'triton', 'cupy', 'torch_mlir', 'distributed'})"
    assert subprocess.check_output([sys.executable, "-c", f"{names}; {heavy}"], text=True) == "set()\n"
