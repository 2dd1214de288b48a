include(../cmake/libtorch.cmake)
find_program(CARGO cargo REQUIRED)
set(EMBANK_CARGO_TARGET_DIR ${CMAKE_CURRENT_BINARY_DIR}/cargo CACHE PATH "Where cargo builds")

set(crate ${CMAKE_CURRENT_SOURCE_DIR}/tokens/ffi)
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

add_library(embank_encoder)
embank_add_sources(embank_encoder . tokens)
add_dependencies(embank_encoder tokenizers_ffi)
target_link_libraries(embank_encoder
  PUBLIC embank_model
  PRIVATE embank_cpu_kernels ${crate_library} ${CMAKE_DL_LIBS})

if(LibTorchCuda_FOUND)
  set(cuda_folders targets/x86_64-linux targets/sbsa-linux)
  list(TRANSFORM cuda_folders APPEND /include OUTPUT_VARIABLE cuda_includes)
  list(TRANSFORM cuda_folders APPEND /lib OUTPUT_VARIABLE cuda_libraries)
  find_path(CUDA_INCLUDE_DIR cuda_runtime_api.h PATHS /usr/local/cuda/include
            PATH_SUFFIXES ${cuda_includes} REQUIRED)
  find_library(CUDA_RUNTIME cudart PATHS /usr/local/cuda/lib64
               PATH_SUFFIXES ${cuda_libraries} REQUIRED)
  target_sources(embank_encoder PRIVATE gpu/gpu_cuda.cc)
  target_include_directories(embank_encoder SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  target_link_libraries(embank_encoder PRIVATE ${CUDA_RUNTIME})
else()
  target_sources(embank_encoder PRIVATE gpu/gpu_none.cc)
endif()
