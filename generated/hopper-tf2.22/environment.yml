# TensorFlow 2.22.1, Python 3.14, CUDA 12.6, cuDNN 9.10, for linux-64.
# Cards:   Hopper, compute capability 9.0 (H100, H200)
# Driver:  525.60.13 or later (560.35.05 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu hopper --platform linux-64
#
# envgen-format: 3
# envgen-request: {"gpus": ["hopper"], "platform": "linux-64"}
# envgen-capabilities: ["9.0"]
# envgen-stack: {"architecture": "hopper", "builds": {"tensorflow": "2.22.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.14", "cuda": "12.6", "cudnn": "9.10", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+r70c1448de-py3-none-any.whl", "sha256": "6ddcea29f155b09b84dc5618d319972158af126f3207923ba07a1e128585af44"}
# envgen-inputs: "21a20c742339d168"
# envgen-checksum: "04b7ff56b37d98c0a7597cc8ba870e522fa6f37139fdf2ad930e1ea17a8aeba5"

name: hopper-tf2.22
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - cuda-version=12.6
  - cudnn=9.10
  - conda-forge::cuda-cudart
  - conda-forge::cuda-cupti
  - conda-forge::cuda-nvcc-tools
  - conda-forge::cuda-nvrtc
  - conda-forge::libcublas
  - conda-forge::libcufft
  - conda-forge::libcurand
  - conda-forge::libcusolver
  - conda-forge::libcusparse
  - conda-forge::libnvjitlink
  - conda-forge::nccl
  - pip:
      - tensorflow==2.22.1
      - numpy<2.6  # TensorFlow cannot be imported with numpy 2.6
      - tensorboard  # tf.summary needs it
      - protobuf<7.38  # later versions are not tested
      - keras<3.17  # later versions are not tested
      - ml_dtypes<0.8  # later versions are not tested
      - setuptools<85  # later versions are not tested
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+r70c1448de-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
