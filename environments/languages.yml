# What the clients in examples/languages need, for `./dev test --all`. libprotobuf has protoc.
channels: [conda-forge, nodefaults]
dependencies:
  - go-nocgo=1.26.*
  - nodejs=24.*
  - grpcurl=1.9.*
  - libprotobuf=7.35.1
