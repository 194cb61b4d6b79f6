# The lab's ampere machines.
# TensorFlow 2.10.1, Python 3.10, CUDA 11.2, cuDNN 8.1, for linux-64.
# Cards:   Ampere, compute capability 8.0 and 8.6 (RTX 3060, RTX 3070, RTX 3080, RTX 3090, A100)
# Driver:  455.23.04 or later (460.32.03 for all features)
# Groups:  test. Only the lock has them: envgen install FOLDER --group NAME
# Set:     LAB_DATA=${ENVGEN_PROJECT}/data set. Only envgen install sets this: conda env create does not know the project's directory
# Install: envgen install FOLDER, or conda env create -f environment.yml
#
# Written by envgen; do not edit. To change it, edit envgen.toml and run:
#   envgen make
#
# envgen-format: 3
# envgen-request: {"gpus": ["ampere"], "platform": "linux-64", "tensorflow": "2.10", "conda": ["pandas"], "pip": ["tensorflow-addons"], "editable": ["own"], "groups": {"test": {"conda": ["pythran"], "pip": ["rich"]}}, "variables": {"LAB_DATA": "${ENVGEN_PROJECT}/data set"}}
# envgen-project: "project"
# envgen-manifest: true
# envgen-root: "../.."
# envgen-templates: "0760d02d13d079b7"
# envgen-files: {"job.sh": "226011342bd23d537d981afde7bdad8ef3c46ee033ae4237b583f9e7614cdb2a"}
# envgen-capabilities: ["8.0", "8.6"]
# envgen-stack: {"architecture": "ampere", "builds": {"tensorflow": "2.10.1"}, "variants": {"tensorflow": "pypi"}, "python": "3.10", "cuda": "11.2", "cudnn": "8.1", "jit": false}
# envgen-wheel: {"file": "envgen_runtime-1+ra310fce1c-py3-none-any.whl", "sha256": "449bae519113fc95dfa71003c8e1db0e6182c22965aee0261b63c2d935add9ad"}
# envgen-inputs: "066c1773cee25341"
# envgen-editables: [{"path": "own", "name": "own", "requires": ["tqdm"], "python": ">=3.9"}]
# envgen-checksum: "99c6a5f7a6c5ee3accaa6daf9234baff6c22d88bee295f38d42893e722e5a597"

name: project-ampere-tf2.10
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
      - tqdm  # for --editable own
      - "-e ../../own"  # [pip]
      # Sets this environment up for its framework at import, activated or not.
      - ./envgen_runtime-1+ra310fce1c-py3-none-any.whl  # [pip]

# For conda-lock. conda ignores what follows, and may say so.
platforms:
  - linux-64
