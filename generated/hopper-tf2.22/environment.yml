# TensorFlow 2.22.0, Python 3.14, CUDA 12.6, cuDNN 9.10, for linux-64.
# Cards:   Hopper, compute capability 9.0 (H100, H200)
# Driver:  525.60.13 or later (560.35.05 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu hopper --platform linux-64
#
# envgen-format: 1
# envgen-request: {"gpus": ["hopper"], "platform": "linux-64"}
# envgen-capabilities: ["9.0"]
# envgen-stack: {"architecture": "hopper", "series": "2.22", "tensorflow": "2.22.0", "python": "3.14", "cuda": "12.6", "cudnn": "9.10", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+r05e4c42e7-py3-none-any.whl", "sha256": "8ee98f913e28932079902209454b38b3f18093d3cf96c41659ad712e7f75cde8"}
# envgen-inputs: "4a3723a3149c9fec"
# envgen-checksum: "2abf1e780390c66b80dc96b89a6fb10ead5ffd1e4d8a407128dbb9ff8b8d0da5"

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
      - tensorflow==2.22.0
      # Lets TensorFlow find this environment's CUDA, activated or not.
      - ./envgen_runtime-1+r05e4c42e7-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
