# TensorFlow 2.19.1 (conda-forge's build), Python 3.12, CUDA 12.9, cuDNN 9.10, for linux-64.
# Cards:   Blackwell, compute capability 10.0, 10.3 and 12.0 (RTX 5070, RTX 5090, B200)
# Driver:  575.51.03 or later (575.57.08 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu blackwell --platform linux-64
#
# envgen-format: 3
# envgen-request: {"gpus": ["blackwell"], "platform": "linux-64"}
# envgen-capabilities: ["10.0", "10.3", "12.0"]
# envgen-stack: {"architecture": "blackwell", "builds": {"tensorflow": "2.19.1"}, "variants": {"tensorflow": "conda-forge"}, "python": "3.12", "cuda": "12.9", "cudnn": "9.10", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+rb21fcbeb4-py3-none-any.whl", "sha256": "d1ade752fbf3fbed54873702fe6d66d4010992121e0f0afff445bc1a794ef207"}
# envgen-inputs: "4128d3b0a25b3d8c"
# envgen-checksum: "be428d0ff5592979329bd931f950975e915dff81644467c7bc910b29ec1ebe9d"

name: blackwell-tf2.19
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - cuda-version=12.9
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
  - conda-forge::tensorflow=2.19.1=cuda128*
  - setuptools<81  # tensorboard imports pkg_resources, which later ones lack
  - pip:
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+rb21fcbeb4-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
