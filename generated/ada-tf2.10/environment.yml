# TensorFlow 2.10.1, Python 3.10, CUDA 11.8, cuDNN 8.9, for linux-64.
# Cards:   Ada, compute capability 8.9 (RTX 4070, RTX 4090, L4, L40)
# Driver:  450.80.02 or later (520.61.05 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu ada --platform linux-64
#
# envgen-format: 1
# envgen-request: {"gpus": ["ada"], "platform": "linux-64"}
# envgen-capabilities: ["8.9"]
# envgen-stack: {"architecture": "ada", "series": "2.10", "tensorflow": "2.10.1", "python": "3.10", "cuda": "11.8", "cudnn": "8.9", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+ra81deb355-py3-none-any.whl", "sha256": "2508038a64b9b487b15fafe6ceed1297e47ec76f3a80dd464989433feb164373"}
# envgen-inputs: "5e2baa703b0a8e90"
# envgen-checksum: "47267c1b4841072b7df1ecc561f486196236342f384f7b7fc9c52cb2155cb02b"

name: ada-tf2.10
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - cudatoolkit=11.8
  - cudnn=8.9
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - numpy<2  # TensorFlow cannot be imported with numpy 2
      - protobuf<3.21  # TensorFlow cannot be imported with protobuf 4
      # Lets TensorFlow find this environment's CUDA, activated or not.
      - ./envgen_runtime-1+ra81deb355-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
