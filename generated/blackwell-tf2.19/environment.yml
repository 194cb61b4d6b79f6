# TensorFlow 2.19.1 (conda-forge's build), Python 3.12, CUDA 12.9, cuDNN 9.10, for linux-64.
# Cards:   Blackwell, compute capability 10.0, 10.3 and 12.0 (RTX 5070, RTX 5090, B200)
# Driver:  525.60.13 or later (575.57.08 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu blackwell --platform linux-64
#
# envgen-format: 1
# envgen-request: {"gpus": ["blackwell"], "platform": "linux-64"}
# envgen-capabilities: ["10.0", "10.3", "12.0"]
# envgen-stack: {"architecture": "blackwell", "series": "2.19-conda-forge", "tensorflow": "2.19.1", "python": "3.12", "cuda": "12.9", "cudnn": "9.10", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+rd0ce4bfcf-py3-none-any.whl", "sha256": "a1f7e4c64d8d35e279e8b6503adfe7f3a8ac55716547c3e2603462d5acfe834d"}
# envgen-inputs: "2ef0c9736d347149"
# envgen-checksum: "e2da4fc2606828834135e6bc1c4de53cf78b1983357e2a01da5ce8f91b133b12"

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
  - conda-forge::tensorflow=2.19.1=cuda128*  # the only build with native code for these cards
  - pip:
      # Lets TensorFlow find this environment's CUDA, activated or not.
      - ./envgen_runtime-1+rd0ce4bfcf-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
