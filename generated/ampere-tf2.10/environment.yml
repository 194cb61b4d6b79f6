# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for linux-64.
# Cards:   Ampere, compute capability 8.0 and 8.6 (RTX 3060, RTX 3070, RTX 3080, RTX 3090, A100)
# Driver:  455.23.04 or later (460.32.03 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu ampere --platform linux-64
#
# envgen-format: 3
# envgen-request: {"gpus": ["ampere"], "platform": "linux-64"}
# envgen-capabilities: ["8.0", "8.6"]
# envgen-stack: {"architecture": "ampere", "builds": {"tensorflow": "2.10.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+ra310fce1c-py3-none-any.whl", "sha256": "449bae519113fc95dfa71003c8e1db0e6182c22965aee0261b63c2d935add9ad"}
# envgen-inputs: "64e287c901388a02"
# envgen-checksum: "9058202433d1168d3d9af97b1523a45e6de4f7f3b9335cbd486a6250cd6b1a20"

name: ampere-tf2.10
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - cudatoolkit=11.2
  - cudnn=8.1
  - setuptools<81  # tensorboard imports pkg_resources, which later ones lack
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - numpy<2  # TensorFlow cannot be imported with numpy 2
      - protobuf<3.21  # TensorFlow cannot be imported with protobuf 4
      - h5py<3.17  # later versions are not tested
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+ra310fce1c-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
