# Ray, for the tests of embank.ray.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
  - pip:
      - ray[data]==2.61.*
      - grpcio==1.86.0
      - protobuf==7.37.1
      - psutil==7.*
      - tqdm==4.*
