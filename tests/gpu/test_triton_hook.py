import importlib.util

import pytest

from tests.live.on_gpu import run_program

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "triton"))), reason="PyTorch or Triton is not installed"
)


def test_rewritten_code_runs_while_the_hook_is_set(tmp_path):
    run_program("tests.live.on_gpu", "triton", cache=tmp_path)


def test_a_compiled_transformer_block_keeps_its_bits(tmp_path):
    run_program("tools.live.transformer", cache=tmp_path)
