# PaddlePaddle with no torch beside it, for `./dev test --all`.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - paddlepaddle==3.3.1
      - grpcio==1.86.0
      - tqdm==4.*
