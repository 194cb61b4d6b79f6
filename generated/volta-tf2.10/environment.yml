# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for linux-64.
# Cards:   Volta, compute capability 7.0 (TITAN V, Tesla V100)
# Driver:  450.80.02 or later (460.32.03 for all features), up to branch 580
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu volta --platform linux-64
#
# envgen-format: 1
# envgen-request: {"gpus": ["volta"], "platform": "linux-64"}
# envgen-capabilities: ["7.0"]
# envgen-stack: {"architecture": "volta", "series": "2.10", "tensorflow": "2.10.1", "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+r097ca5e0e-py3-none-any.whl", "sha256": "5ad898c9c83f5a66bbc77c3feff59d610365775b6f9d49dc878393ac1707240e"}
# envgen-inputs: "8333ddd707b12d2b"
# envgen-checksum: "25b13d67b40a14f41fde02da4a295b1bfd7dac16ca9a4e1e7a769b5ddfb6e453"

name: volta-tf2.10
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - cudatoolkit=11.2
  - cudnn=8.1
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - numpy<2  # TensorFlow cannot be imported with numpy 2
      - protobuf<3.21  # TensorFlow cannot be imported with protobuf 4
      # Lets TensorFlow find this environment's CUDA, activated or not.
      - ./envgen_runtime-1+r097ca5e0e-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
