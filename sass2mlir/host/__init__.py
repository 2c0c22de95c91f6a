"""The x86-64 side of a launch: which configurations a program gives to its kernels."""
