# PyTorch 2.8.0, Python 3.12, CUDA 12.8, cuDNN 9.10, for linux-64.
# Cards:   Blackwell, compute capability 10.0, 10.3, 12.0 and 12.1
# Driver:  570.86.16 or later
# As of:   2025-09-01. Only the lock keeps to that day: conda env create takes today's packages
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To make it again:
#   envgen make --gpu sm_120 --platform linux-64 --torch 2.8.0 --as-of 2025-09-01 --editable knn-src
#
# envgen-format: 3
# envgen-request: {"gpus": ["sm_120"], "platform": "linux-64", "torch": "2.8.0", "as_of": "2025-09-01", "editable": ["knn-src"]}
# envgen-project: "project"
# envgen-root: "../.."
# envgen-inferred: "93293433acda0c1e"
# envgen-capabilities: ["10.0", "10.3", "12.0", "12.1"]
# envgen-stack: {"architecture": "blackwell", "builds": {"torch": "2.8.0"}, "variants": {"torch": "pypi"}, "python": "3.12", "cuda": "12.8", "cudnn": "9.10", "jit": false}
# envgen-toolchain: {"cuda": "12.8", "locked": true, "architectures": ["10.0", "12.0"], "packages": []}
# envgen-wheel: {"file": "envgen_runtime-1+r0ec775d59-py3-none-any.whl", "sha256": "8798e997a5697acdb691d6a4f3c53c78b4ddf6ff5368fb2bbd32e7952a5cccaf"}
# envgen-inputs: "14ad1e5fbd77adc3"
# envgen-editables: [{"path": "knn-src", "name": "knn", "requires": ["torch"], "kernels": "editable"}]
# envgen-checksum: "958cf610e5c988de820e5cef1f10bc14f05d7727a5a60a4f68a38e98af12fd47"

name: project-blackwell-torch2.8
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - cuda-nvcc-impl=12.8  # nvcc, for knn
  - gxx=12  # a g++ that this nvcc accepts
  - ninja
  - setuptools<82  # to build extensions
  - wheel  # to build extensions
  - pip:
      - torch==2.8.0
      - torchvision==0.23.0  # the release for PyTorch 2.8.0
      - torchaudio==2.8.0  # the release for PyTorch 2.8.0
      - numpy<2.7  # PyTorch warns without it; later versions are not tested
      # envgen install compiles this. After conda env create, run in the project's directory: python -m _envgen_runtime_build --editable knn-src
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+r0ec775d59-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
