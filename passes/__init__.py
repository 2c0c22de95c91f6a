"""The passes, each in a module or a package of its name."""
