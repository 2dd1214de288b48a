# Lightning, torchdata and fastNLP, for `./dev test --all`. fastNLP pins an old rich, and imports
# pkg_resources.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - numpy=2.*
  - setuptools=80.*
  - pip
  - pip:
      - lightning==2.6.6
      - torchdata==0.11.0
      - fastNLP==1.0.1
      - grpcio==1.86.0
      - protobuf==7.37.1
