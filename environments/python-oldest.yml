# The oldest Python and protobuf that the client supports. Its protoc writes the client's generated
# code, which every later protobuf can load.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.7
  - numpy=1.21.*
  - protobuf=3.20.1
  - grpcio=1.48.1
  - tqdm
  - pip
