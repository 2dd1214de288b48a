# The programs and the C++ client as a conda package. docs/guides/install.md has the commands.
# A test holds these pins equal to those of environments/.
context:
  version: 0.1.0
  device: ${{ env.get("EMBANK_DEVICE", default="cpu") }}

package:
  name: embank
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  string: ${{ device }}_h${{ hash }}_${{ build_number }}
  script:
    file: build.sh
    env:
      EMBANK_BUILD_CACHE: ${{ env.get("EMBANK_BUILD_CACHE", default="") }}

requirements:
  build:
    - gxx_linux-64 14.3.*
    - gcc_linux-64 14.3.*
    - sysroot_linux-64 2.34.*
    - rust 1.95.0.*
    - cmake 4.*
    - ninja 1.*
    - ccache 4.*
    - pkg-config 0.29.*
  host:
    - rocksdb 11.8.1.*
    - libcurl 8.*
    - openssl 3.*
    - xxhash 0.8.*
    - zlib 1.*
    - zstd 1.5.*
    - libiconv 1.*
    - minizip 4.2.2.*
    - simdutf 8.2.0.*
    - nlohmann_json 3.12.*
    - cli11 2.7.2.*
    - tomlplusplus 3.3.0.*
    - cpp-httplib 0.43.2.*
    - prometheus-cpp 1.3.*
    - indicators 2.3.*
    - libhwy 1.3.0.*
    - tbb-devel 2023.*
    # Linked directly, in the versions that gRPC and Parquet choose.
    - libabseil
    - libprotobuf
    - libarrow
    - re2
    - if: device == "cuda"
      then:
        - libtorch 2.10.0.* cuda130*
        - cuda-cudart-dev 13.*
        - cuda-crt 13.*
        - libgrpc 1.78.1.*
        - libparquet 24.*
      else:
        - libtorch 2.14.1.* cpu*
        - libgrpc 1.82.1.*
        - libparquet 25.*
  run:
    - libtorch * ${{ device }}*
    # For the users of find_package(embank): gRPC's own CMake package looks for zlib's headers.
    - zlib

tests:
  - package_contents:
      files:
        - lib/libembank_parquet.so
        - lib/cmake/embank/embank-config.cmake
        - include/embank/client.h
        - share/embank/proto/embank/v1/embank.proto
  - script:
      - embank --version
      - embank-worker --help

about:
  summary: Encodes text once with a frozen model, and serves the vectors to trainers
  license: Apache-2.0
  license_file: LICENSE
