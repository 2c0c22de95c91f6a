"""The measurements of `retile`. docs/retile.md has the commands."""
