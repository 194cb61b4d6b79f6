# TensorFlow 2.10.1, Python 3.10, CUDA 11.8, cuDNN 8.9, for linux-64.
# Cards:   Ada, compute capability 8.9 (RTX 4070, RTX 4090, L4, L40)
# Driver:  450.80.02 or later (520.61.05 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To change it, edit envgen.toml and run:
#   envgen make
#
# envgen-format: 1
# envgen-request: {"gpus": ["ada"], "platform": "linux-64", "glibc": "2.17", "tensorflow": "2.10", "python": "3.10", "conda": ["pandas"], "pip": ["tensorflow-addons"], "name": "lab"}
# envgen-manifest: true
# envgen-overrides: "05906c4b33bace51"
# envgen-capabilities: ["8.9"]
# envgen-stack: {"architecture": "ada", "series": "2.10", "tensorflow": "2.10.1", "python": "3.10", "cuda": "11.8", "cudnn": "8.9", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+ra81deb355-py3-none-any.whl", "sha256": "2508038a64b9b487b15fafe6ceed1297e47ec76f3a80dd464989433feb164373"}
# envgen-inputs: "03442c196a9f7143"
# envgen-checksum: "76c9d8f41349bb951a217469be24267713f271a8212824f3fe863d7b1db2395b"

name: lab-ada-tf2.10
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - conda-forge::cudatoolkit=11.8
  - conda-forge::cudnn=8.9
  - pandas
  - numpy>=1.20,<2  # TensorFlow cannot be imported with numpy 2
  - protobuf>=3.9.2,<3.20,<3.21  # TensorFlow cannot be imported with protobuf 4
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - tensorflow-addons==0.18.*  # the release for TensorFlow 2.10.1
      - typeguard<3  # for tensorflow-addons
      # Lets TensorFlow find this environment's CUDA, activated or not.
      - ./envgen_runtime-1+ra81deb355-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
