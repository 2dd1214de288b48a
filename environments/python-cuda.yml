# The torch that the worker of `./dev` uses on a machine with an NVIDIA driver. It is PyPI's last for
# CUDA 12, which runs on every driver from 525 on.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - torch==2.10.0
      - pyarrow==27.*
