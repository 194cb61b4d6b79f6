# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for win-64.
# Cards:   Ampere, compute capability 8.0 and 8.6 (RTX 3060, RTX 3070, RTX 3080, RTX 3090, A100)
# Driver:  452.39 or later (461.33 for all features)
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To change it, edit envgen.toml and run:
#   envgen make
#
# envgen-format: 1
# envgen-request: {"gpus": ["ampere"], "platform": "win-64", "driver": "461.40", "tensorflow": "2.10", "python": "3.10", "conda": ["pandas"], "pip": ["tensorflow-addons"], "name": "lab"}
# envgen-manifest: true
# envgen-overrides: "05906c4b33bace51"
# envgen-capabilities: ["8.0", "8.6"]
# envgen-stack: {"architecture": "ampere", "series": "2.10", "tensorflow": "2.10.1", "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+r98d4c3ac1-py3-none-any.whl", "sha256": "710f2c18bb7a3c89dcbb6a1bb1842dac5057222c1b77972cb1b834a7d45d1aa3"}
# envgen-inputs: "2095eb69169fe465"
# envgen-checksum: "ef6618ae60d2b841de7207263129da6525fffed361926d7f3bd4e8f36e567226"

name: lab-ampere-tf2.10-win
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - conda-forge::cudatoolkit=11.2
  - conda-forge::cudnn=8.1
  - pandas
  - numpy>=1.20,<2  # TensorFlow cannot be imported with numpy 2
  - protobuf>=3.9.2,<3.20,<3.21  # TensorFlow cannot be imported with protobuf 4
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - tensorflow-addons==0.18.*  # the release for TensorFlow 2.10.1
      - typeguard<3  # for tensorflow-addons
      # Lets TensorFlow find this environment's CUDA, activated or not.
      - ./envgen_runtime-1+r98d4c3ac1-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - win-64
