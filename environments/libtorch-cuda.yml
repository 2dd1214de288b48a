# LibTorch with CUDA 13, for NVIDIA drivers from 580 on.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.10.0=cuda130*
  - cuda-cudart-dev=13.*
  - cuda-crt=13.*
  - libgrpc=1.78.1
  - libparquet=24.*
