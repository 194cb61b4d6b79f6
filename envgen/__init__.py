"""Conda environments and lockfiles in which TensorFlow finds your NVIDIA GPU."""
