# TensorFlow 2.19.1 (conda-forge's build), Python 3.12, CUDA 12.9, cuDNN 9.10, for linux-64.
# Cards:   Blackwell, compute capability 10.0, 10.3, 12.0 and 12.1
# Driver:  575.51.03 or later (575.57.08 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu blackwell --platform linux-64
#
# envgen-format: 3
# envgen-request: {"gpus": ["blackwell"], "platform": "linux-64"}
# envgen-capabilities: ["10.0", "10.3", "12.0", "12.1"]
# envgen-stack: {"architecture": "blackwell", "builds": {"tensorflow": "2.19.1"}, "variants": {"tensorflow": "conda-forge"}, "python": "3.12", "cuda": "12.9", "cudnn": "9.10", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+r3e14852a4-py3-none-any.whl", "sha256": "9f512e28dff7a3628cdc1afa6c8aa77a274edc017b3cef38a887176589aea044"}
# envgen-inputs: "ed2034da0b37c67b"
# envgen-checksum: "ed1e203ba997d6f41942db751cd061507d2750fdef2ecca5d1ac6e656bffc71f"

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
  - numpy<2.6  # TensorFlow cannot be imported with numpy 2.6
  - setuptools<81  # tensorboard imports pkg_resources, which later ones lack
  - protobuf<7.38  # later versions are not tested
  - keras<3.17  # later versions are not tested
  - h5py<3.17  # later versions are not tested
  - pip:
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+r3e14852a4-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
