# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for linux-64.
# Cards:   Turing, compute capability 7.5 (GTX 1660, RTX 2080, Tesla T4)
# Driver:  450.80.02 or later (460.32.03 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu turing --platform linux-64
#
# envgen-format: 3
# envgen-request: {"gpus": ["turing"], "platform": "linux-64"}
# envgen-capabilities: ["7.5"]
# envgen-stack: {"architecture": "turing", "builds": {"tensorflow": "2.10.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+ra310fce1c-py3-none-any.whl", "sha256": "449bae519113fc95dfa71003c8e1db0e6182c22965aee0261b63c2d935add9ad"}
# envgen-inputs: "64e287c901388a02"
# envgen-checksum: "b3d0cc7bf242b00c850941e6adb5d4fb8c15141c0f28dab11871c31b1209257c"

name: turing-tf2.10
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
