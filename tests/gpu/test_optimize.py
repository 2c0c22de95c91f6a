import importlib.util

import pytest

from tests.live.on_gpu import run_program

needs_pytorch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")


def test_replaced_nodes_keep_their_attributes_and_variables(tmp_path):
    run_program("tests.live.on_gpu", "driver", cache=tmp_path)


@needs_pytorch
@pytest.mark.parametrize("group", ["pytorch", "library", "gemm", "fusion"])
def test_calls_agree_with_pytorch(group, tmp_path):
    run_program("tests.live.on_gpu", group, cache=tmp_path)


@needs_pytorch
@pytest.mark.parametrize("options", ["", "--causal --numerics reassociate,contract,ftz"])
def test_attention_is_rewritten_and_right_on_new_values(options, tmp_path):
    """Under a mask, the retiled kernel draws its tiles from a counter that each replay must reset."""
    run_program("tools.live.attention", *options.split(), cache=tmp_path)
