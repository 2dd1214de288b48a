# The Python that `./dev run` gives: the client's dependencies, the reference libraries that the
# tests compare against, and the peers that the benchmarks run.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  # The C++ tests link this LibTorch beside the protobuf of build.yml.
  - libprotobuf=7.35.1
  - numpy=2.*
  - curl=8.*
  - pip
  - pip:
      - grpcio==1.86.0
      - grpcio-health-checking==1.86.0
      - grpcio-reflection==1.86.0
      - protobuf==7.37.1
      - transformers==5.27.1
      - sentence-transformers==6.3.0
      - peft==0.22.0
      - accelerate==1.16.0
      - sentencepiece==0.2.*
      - openai==3.76.1
      - pytest==9.1.1
      - pytest-xdist==3.9.0
      - mypy==2.5.0
      - types-grpcio==1.85.0.20261028
      - types-protobuf==7.37.0.20261218
      - psutil==7.*
      - types-psutil==7.*
      - types-pyyaml==6.*
      - types-tqdm==4.*
      - datasets==5.2.0
      - pyarrow==27.*
      - xxhash==4.1.0
      - h5py==3.16.0
      - lmdb==3.0.0
      - matplotlib==3.11.2
