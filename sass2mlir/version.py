"""The package's version, whether it is installed or run from a checkout."""

import functools
from pathlib import Path


@functools.cache
def version() -> str:
    import importlib.metadata
    import tomllib

    try:
        return importlib.metadata.version("sass2mlir")
    except importlib.metadata.PackageNotFoundError:
        pass
    try:
        project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
        return str(project["version"]) if project["name"] == "sass2mlir" else "unknown"
    except (OSError, ValueError, KeyError):
        return "unknown"
