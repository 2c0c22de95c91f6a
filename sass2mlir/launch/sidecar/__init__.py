"""OUT.launch.json: how the launches of a source image become those of its rewrite. See docs/sidecar.md."""
