# TensorFlow 2.10.1, Python 3.10, CUDA 11.8, cuDNN 8.9, for linux-64.
# Cards:   Ada, compute capability 8.9 (RTX 4070, RTX 4090, L4, L40)
# Driver:  520.56.06 or later (520.61.05 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu ada --platform linux-64
#
# envgen-format: 3
# envgen-request: {"gpus": ["ada"], "platform": "linux-64"}
# envgen-capabilities: ["8.9"]
# envgen-stack: {"architecture": "ada", "builds": {"tensorflow": "2.10.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.10", "cuda": "11.8", "cudnn": "8.9", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+reee95cd3c-py3-none-any.whl", "sha256": "0ab82259c6f8fe20506105694f495679358e51b28a7043b19556a2fb9a2ae4ce"}
# envgen-inputs: "80dc7f1dcd52857a"
# envgen-checksum: "b2761fbf60d76e2cc4fed28ef0eeecd25141ab2bec43de1329657fc0f255cdd1"

name: ada-tf2.10
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - cudatoolkit=11.8
  - cudnn=8.9
  - setuptools<81  # tensorboard imports pkg_resources, which later ones lack
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - numpy<2  # TensorFlow cannot be imported with numpy 2
      - protobuf<3.21  # TensorFlow cannot be imported with protobuf 4
      - h5py<3.17  # later versions are not tested
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+reee95cd3c-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
