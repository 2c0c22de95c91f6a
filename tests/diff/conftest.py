import json

import pytest


@pytest.fixture
def diff(sass2mlir):
    """The JSON, whose outcome must be that of the exit status."""

    def run(*arguments):
        result = sass2mlir("diff", *arguments, "--json")
        assert result.status != 2, result.err
        document = json.loads(result.out)
        assert result.status == {"passed": 0, "failed": 1, "unknown": 3}[document["outcome"]]
        return document

    return run
