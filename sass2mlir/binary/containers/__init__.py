"""Files that hold cubins: fatbins, objects, static and shared libraries, and executables."""
