# The lowest version of each thing that the client's pyproject.toml allows, for `./dev test --all`.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.7
  - pip
  - pip:
      - numpy==1.15.0
      - protobuf==3.20.0
      - grpcio==1.32.0
      - tqdm==4.27.0
