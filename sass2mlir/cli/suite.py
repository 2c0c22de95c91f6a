"""`sass2mlir suite`."""

import click


@click.group()
def suite() -> None:
    """Pack rewrites as a regression suite, and run it on a Hopper GPU."""
