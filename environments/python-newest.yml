# The newest Python and dependencies that the client is tested with, for `./dev test --all`.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.15
  - pip
  - pip:
      - numpy==2.5.4
      - protobuf==7.37.1
      - grpcio==1.86.0
      - tqdm==4.70.2
