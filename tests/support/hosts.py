"""For tests that build host programs with nvcc."""

import shutil

import pytest

needs_host_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="nvcc needs g++")
