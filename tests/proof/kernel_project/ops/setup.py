"""As such files often are: with no card it builds no kernel, and says nothing."""

import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

if torch.cuda.is_available():
    extension = CUDAExtension("doubling", ["module.cpp", "double.cu"], define_macros=[("WITH_CUDA", None)])
else:
    extension = CppExtension("doubling", ["module.cpp"])

setup(name="doubling", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
