include(forward/libtorch.cmake)
find_program(CARGO cargo REQUIRED)
set(EMBANK_CARGO_TARGET_DIR ${CMAKE_CURRENT_BINARY_DIR}/cargo CACHE PATH "Where cargo builds")

set(crate ${CMAKE_CURRENT_SOURCE_DIR}/tokenizers_ffi)
set(crate_library ${CMAKE_CURRENT_BINARY_DIR}/libtokenizers_ffi.a)
add_custom_command(
  OUTPUT ${crate_library}
  COMMAND ${CARGO} build --quiet --release --locked --manifest-path ${crate}/Cargo.toml
          --target-dir ${EMBANK_CARGO_TARGET_DIR}
  COMMAND ${CMAKE_COMMAND} -E copy ${EMBANK_CARGO_TARGET_DIR}/release/libtokenizers_ffi.a
          ${crate_library}
  DEPENDS ${crate}/Cargo.toml ${crate}/Cargo.lock ${crate}/src/lib.rs
  COMMENT "Building the tokenizers crate")
add_custom_target(tokenizers_ffi DEPENDS ${crate_library})

add_subdirectory(forward)
add_subdirectory(cpu)

add_library(embank_encoder
  adapted_weights.cc checkpoint.cc device.cc encoder.cc entries.cc head.cc network.cc pooling.cc prepare.cc runner.cc
  sequence.cc tokenizer.cc)
add_dependencies(embank_encoder tokenizers_ffi)
target_link_libraries(embank_encoder
  PUBLIC embank_base
  PRIVATE embank_cpu_kernels embank_model embank_tensor_index ${crate_library} ${CMAKE_DL_LIBS})

if(LibTorchCuda_FOUND)
  set(cuda_folders targets/x86_64-linux targets/sbsa-linux)
  list(TRANSFORM cuda_folders APPEND /include OUTPUT_VARIABLE cuda_includes)
  list(TRANSFORM cuda_folders APPEND /lib OUTPUT_VARIABLE cuda_libraries)
  find_path(CUDA_INCLUDE_DIR cuda_runtime_api.h PATHS /usr/local/cuda/include
            PATH_SUFFIXES ${cuda_includes} REQUIRED)
  find_library(CUDA_RUNTIME cudart PATHS /usr/local/cuda/lib64
               PATH_SUFFIXES ${cuda_libraries} REQUIRED)
  target_sources(embank_encoder PRIVATE gpu_cuda.cc)
  target_include_directories(embank_encoder SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  target_link_libraries(embank_encoder PRIVATE ${CUDA_RUNTIME})
else()
  target_sources(embank_encoder PRIVATE gpu_none.cc)
endif()
