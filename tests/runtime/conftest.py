"""The command line around the fake driver."""

import itertools
import json

import click
import pytest

from sass2mlir.cli.bench import bench
from sass2mlir.cli.run import run
from sass2mlir.passes.pad import Pad
from tests.support.tuning import Tuner


@pytest.fixture
def command(capfd):
    """Runs `run` or `bench`, and gives its exit status and standard output. Bad input is raised."""
    app = click.Group(commands=[run, bench])

    def command(*arguments):
        status = app([str(argument) for argument in arguments], standalone_mode=False)
        return status or 0, capfd.readouterr().out

    return command


@pytest.fixture
def launch_file(tmp_path):
    def launch_file(*launches):
        path = tmp_path / "launch.json"
        defaults = {"grid": [2, 1, 1], "block": [32, 1, 1]}
        path.write_text(json.dumps({"version": 1, "launches": [defaults | launch for launch in launches]}))
        return path

    return launch_file


@pytest.fixture
def tuner(sass2mlir, driver, launch_file, tmp_path, monkeypatch):
    def padding(function, blocks, seed):
        return ((Pad(seed=number, every=4),) for number in itertools.count(100 * seed))

    monkeypatch.setattr("sass2mlir.pipeline.recipes.recipes", padding)
    return Tuner(sass2mlir, driver, launch_file, tmp_path)
