# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for linux-64.
# Cards:   Ampere, compute capability 8.0 and 8.6 (RTX 3060, RTX 3070, RTX 3080, RTX 3090, A100)
# Driver:  455.23.04 or later (460.32.03 for all features)
# As of:   2022-11-17. Only the lock keeps to that day: conda env create takes today's packages
# Fix:     tabulate<0.9, because a run failed: train.py:3: AttributeError: module 'tabulate' has no attribute 'old'
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu ampere --platform linux-64 --tensorflow 2.10.1 --as-of 2022-11-17 --pip "tabulate<0.9"
#
# envgen-format: 3
# envgen-request: {"gpus": ["ampere"], "platform": "linux-64", "tensorflow": "2.10.1", "as_of": "2022-11-17", "pip": ["tabulate<0.9"]}
# envgen-project: "project"
# envgen-inferred: "03915c586aebad24"
# envgen-capabilities: ["8.0", "8.6"]
# envgen-stack: {"architecture": "ampere", "builds": {"tensorflow": "2.10.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+raef09eeb3-py3-none-any.whl", "sha256": "f34e6b4ad78fccdf137af293ead15e7a8b505d18c8de993254db47b2e091fd99"}
# envgen-inputs: "73794ca881a2b153"
# envgen-tried: {"files": ["train.py"], "fixes": [{"pip": ["tabulate<0.9"], "reason": "train.py:3: AttributeError: module 'tabulate' has no attribute 'old'"}]}
# envgen-checksum: "0638eb1599cf27c602b82cb96804dd403b61cfc690b2fe9ae36f86e668d68dba"

name: project-ampere-tf2.10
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
      - tabulate<0.9
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+raef09eeb3-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
