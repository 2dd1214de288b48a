# Compilers and libraries for the C++ programs. LibTorch, and the gRPC and Arrow that solve with it,
# are in libtorch-cpu.yml and libtorch-cuda.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14.3
  - gcc=14.3
  - rust=1.95.0
  - cmake=4.*
  - ninja=1.*
  - ccache=4.*
  - pkg-config=0.29.*
  - rocksdb=11.8.1
  - libcurl=8.*
  - openssl=3.*
  - xxhash=0.8.*
  - zlib=1.*
  - zstd=1.5.*
  - libiconv=1.*
  - minizip=4.2.2
  - simdutf=8.2.0
  - nlohmann_json=3.12.*
  - cli11=2.7.2
  - tomlplusplus=3.3.0
  - cpp-httplib=0.43.2
  - prometheus-cpp=1.3.*
  - indicators=2.3
  - gtest=1.17.0
  - gmock=1.17.0
  - libhwy=1.3.0
  - tbb-devel=2023.*
