"""`sass2mlir passes`."""

import dataclasses
import inspect

import click


@click.command()
def passes() -> None:
    """List the passes and their options.

    Example: sass2mlir passes
    """
    from sass2mlir.pipeline.registry import DEFAULT_PIPELINE, FOLLOW_UPS, every_pass

    for name, kind in every_pass().items():
        print(f"{name:<15}{' '.join((inspect.getdoc(kind) or '').split())}")
        if needs := kind.needs:
            print(f"{'':<15}needs --numerics {needs if isinstance(needs, str) else ','.join(sorted(needs))}")
        for field in dataclasses.fields(kind):
            print(f"{'':<15}{field.name}={field.default}: {field.metadata['doc']}")
    print(f"\ndefault: {','.join(step.name for step in DEFAULT_PIPELINE)}, so far as --numerics allows")
    print(f"then: {','.join(step.name for step in FOLLOW_UPS)}, where those have thinned a kernel out")
