# LibTorch without CUDA.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.14.1=cpu*
  - libgrpc=1.82.1
  - libparquet=25.*
