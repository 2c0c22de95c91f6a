import json

import pytest

from tests.suite import planted


@pytest.fixture
def launches(tmp_path):
    return planted.write_launches(tmp_path / "launches.json")


@pytest.fixture
def build(sass2mlir, launches, tmp_path):
    """From tables of cases, which have the right cubin and its launch file unless they say otherwise."""

    def build(*cases, options=(), **defaults):
        defaults = {"version": 1, "input": planted.cubin(), "launch": launches.name} | defaults
        tables = [
            "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in table.items())
            for table in (defaults, *cases)
        ]
        (tmp_path / "cases.toml").write_text("[[case]]\n".join(tables))
        return sass2mlir("suite", "build", tmp_path / "cases.toml", "-o", tmp_path / "out.suite", *options)

    return build


@pytest.fixture
def suite(build, tmp_path):
    def suite(*cases, **defaults):
        result = build(*cases, **defaults)
        assert result.status == 0, result
        return tmp_path / "out.suite"

    return suite
