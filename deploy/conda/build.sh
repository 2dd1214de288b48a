#!/usr/bin/env bash
# rattler-build runs this in a copy of the sources.
set -euo pipefail

options=()
if [[ -n $EMBANK_BUILD_CACHE ]]; then
  export CCACHE_DIR=$EMBANK_BUILD_CACHE/ccache CCACHE_COMPILERCHECK=content
  export CARGO_HOME=$EMBANK_BUILD_CACHE/cargo-home
  options=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DEMBANK_CARGO_TARGET_DIR="$EMBANK_BUILD_CACHE/cargo")
fi
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$CC

cmake --fresh -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DEMBANK_TESTS=OFF \
  -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX" "${options[@]}"
cmake --build build --parallel "$CPU_COUNT"
cmake --install build --strip
