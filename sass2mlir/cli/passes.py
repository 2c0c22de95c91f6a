"""`sass2mlir passes`."""

import dataclasses
import inspect
import sys
from pathlib import Path

import click

from sass2mlir.cli import options
from sass2mlir.errors import BadInputError


@click.command()
@options.plugins
def passes(plugins: tuple[Path, ...]) -> None:
    """List the passes and their options, with those of installed packages.

    Example: sass2mlir passes --plugin shifts.py
    """
    from sass2mlir.authoring.plugins import installed, installed_pass, passes_in
    from sass2mlir.pipeline.registry import DEFAULT_PIPELINE, FOLLOW_UPS, every_pass

    kinds = dict(every_pass(passes_in(plugins)))
    for name in sorted(installed().keys() - kinds.keys()):
        try:
            kinds[name] = type(installed_pass(name))
        except BadInputError as error:
            print(f"sass2mlir: {error}", file=sys.stderr)
    for name, kind in kinds.items():
        print(f"{name:<14} {' '.join((inspect.getdoc(kind) or '').split())}")
        if needs := kind.needs:
            print(f"{'':<15}needs --numerics {needs if isinstance(needs, str) else ','.join(sorted(needs))}")
        for field in dataclasses.fields(kind):
            print(f"{'':<15}{field.name}={field.default}: {field.metadata['doc']}".removesuffix(": "))
    print(f"\ndefault: {','.join(step.name for step in DEFAULT_PIPELINE)}, so far as --numerics allows")
    print(f"then: {','.join(step.name for step in FOLLOW_UPS)}, where those have thinned a kernel out")
