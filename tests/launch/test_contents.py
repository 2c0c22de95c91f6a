import io

import ml_dtypes
import numpy as np
import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import archive, count_poison, round_to_bf16, values
from sass2mlir.launch.contents import check_source, initial_contents
from sass2mlir.launch.model import Buffer, Element, Fill

COUNT = 300_001  # more than one chunk, and not a whole number of them


def filled(element, fill, name="x"):
    stored = initial_contents(Buffer(name, element, COUNT, fill))
    assert stored.nbytes == COUNT * element.size
    return values(element, stored)


@pytest.mark.parametrize("element", Element)
def test_fills_have_their_range_and_distribution(element):
    uniform, normal = (filled(element, fill).astype(float) for fill in (Fill.UNIFORM, Fill.NORMAL))
    if element.is_float:
        assert -1 <= uniform.min() < -0.99 and 0.99 < uniform.max() < 1
        assert abs(uniform.mean()) < 0.01
    else:
        assert set(np.unique(uniform)) == set(range(128))
    assert np.mean(normal**2) == pytest.approx(1, abs=0.1)
    assert (normal.min() < 0) == element.is_signed
    assert not filled(element, Fill.ZERO).any()
    assert initial_contents(Buffer("x", element, 3, Fill.POISON)).tobytes() == b"\xff" * 3 * element.size


def test_the_name_is_the_seed():
    x = filled(Element.F64, Fill.UNIFORM)
    assert np.array_equal(x, filled(Element.F64, Fill.UNIFORM))
    assert len(np.unique([x, filled(Element.F64, Fill.UNIFORM, "y")])) == 2 * COUNT


def test_poison_is_counted_by_whole_elements():
    assert count_poison(np.array([-1, 255, -1, 0], np.int32)) == 2


def test_bf16_rounding_agrees_with_ml_dtypes():
    words = np.random.default_rng(0).integers(0, 2**32, 100_000, np.uint32)
    edges = np.array([0x3F808000, 0x3F818000, 0x7F7FFFFF, 0x7F800001, 0xFFFFFFFF], np.uint32)
    numbers = np.concatenate([words, edges]).view(np.float32)
    with np.errstate(invalid="ignore"):
        expected = numbers.astype(ml_dtypes.bfloat16).astype(np.float32)
    assert np.array_equal(values(Element.BF16, round_to_bf16(numbers)), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("element", "saved"),
    [
        (Element.F32, np.arange(6, dtype="<f4")),
        (Element.I16, np.arange(6, dtype=">i2")),
        (Element.F64, np.asfortranarray(np.arange(6.0).reshape(2, 3))),
        (Element.BF16, np.arange(6, dtype=np.float32)),
        (Element.BF16, np.arange(6).astype(ml_dtypes.bfloat16)),
        (Element.BF16, np.arange(6).astype(ml_dtypes.bfloat16).view(np.uint16)),
    ],
)
def test_a_file_is_read_in_row_major_order(tmp_path, element, saved):
    np.save(tmp_path / "x.npy", saved)
    stored = initial_contents(Buffer("x", element, 6, tmp_path / "x.npy"))
    assert values(element, stored).tolist() == [0, 1, 2, 3, 4, 5]


def npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.zeros(5, np.float32)), "holds 5 elements, but the buffer 'x' has 6"),
        (npy(np.zeros(6)), "holds float64, but the buffer 'x' is f32"),
        (npy(np.zeros(6, np.float32))[:-1], "not a whole .npy file"),
        (npy(np.zeros(6, np.float32)).replace(b"}", b"("), "not a whole .npy file"),
        (npy(np.array([None] * 6)), "not a whole .npy file"),
        (b"1,2,3,4,5,6\n", "not a whole .npy file"),
        (b"", "not a whole .npy file"),
    ],
    ids=range(7),
)
def test_a_wrong_file_is_named(tmp_path, content, cause):
    (tmp_path / "x.npy").write_bytes(content)
    with pytest.raises(BadInputError, match=f"x.npy: {cause}"):
        check_source(Buffer("x", Element.F32, 6, tmp_path / "x.npy"))


def test_the_archive_holds_each_buffer_under_its_name():
    buffers = [Buffer("file", Element.U8, 4, Fill.UNIFORM), Buffer("o", Element.BF16, 4, Fill.NORMAL)]
    arrays = {buffer: initial_contents(buffer) for buffer in buffers}
    with np.load(io.BytesIO(archive(arrays))) as saved:
        assert saved.files == ["file", "o"]
        assert np.array_equal(saved["file"], arrays[buffers[0]])
        assert np.array_equal(saved["o"], arrays[buffers[1]].view(ml_dtypes.bfloat16).astype(np.float32))
