# The lab's ampere machines.
# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for win-64.
# Cards:   Ampere, compute capability 8.0 and 8.6 (RTX 3060, RTX 3070, RTX 3080, RTX 3090, A100)
# Driver:  456.38 or later (461.33 for all features)
# Groups:  test. Only the lock has them: envgen install FOLDER --group NAME
# Set:     LAB_DATA=${ENVGEN_PROJECT}/data set. Only envgen install sets this: conda env create does not know the project's directory
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To change it, edit envgen.toml and run:
#   envgen make
#
# envgen-format: 3
# envgen-request: {"gpus": ["ampere"], "platform": "win-64", "driver": "461.40", "tensorflow": "2.10", "conda": ["pandas"], "pip": ["tensorflow-addons", "compiled"], "editable": ["own"], "groups": {"test": {"conda": ["pythran"], "pip": ["rich"]}}, "variables": {"LAB_DATA": "${ENVGEN_PROJECT}/data set"}}
# envgen-project: "project"
# envgen-manifest: true
# envgen-root: "../.."
# envgen-templates: "0760d02d13d079b7"
# envgen-capabilities: ["8.0", "8.6"]
# envgen-stack: {"architecture": "ampere", "builds": {"tensorflow": "2.10.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+r0ab6d9d58-py3-none-any.whl", "sha256": "71217ae27cf1ba40297c40525cd063c376d7bf5dc388b36c2ef945164c4fddb1"}
# envgen-inputs: "4aeca1d9a994daad"
# envgen-editables: [{"path": "own", "name": "own", "requires": ["tqdm"], "python": ">=3.9"}]
# envgen-checksum: "c3888fa4a818ff2821e6eb657a1ee4e0a48173433cc53e711807eea46452aaaa"

name: project-ampere-tf2.10-win
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - cudatoolkit=11.2
  - cudnn=8.1
  - pandas
  - numpy>=1.20,<2  # TensorFlow cannot be imported with numpy 2
  - protobuf>=3.9.2,<3.20,<3.21  # TensorFlow cannot be imported with protobuf 4
  - setuptools<81  # tensorboard imports pkg_resources, which later ones lack
  - pip:
      - tensorflow-gpu==2.10.1
      - nvidia-cuda-nvcc-cu11==11.8.89  # ptxas and libdevice, which XLA needs and cudatoolkit lacks
      - h5py<3.17  # later versions are not tested
      - tensorflow-addons==0.18.*  # the release for TensorFlow 2.10.1
      - typeguard<3  # for tensorflow-addons
      - compiled
      - tqdm  # for --editable own
      - "-e ../../own"  # [pip]
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+r0ab6d9d58-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - win-64
