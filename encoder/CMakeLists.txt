find_package(Torch REQUIRED)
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

# Token ids to hidden states. It needs LibTorch, and none of the other libraries.
add_library(embank_forward
  attention.cc embeddings.cc layers.cc positions.cc self_attention.cc transformer.cc)
target_link_libraries(embank_forward PUBLIC torch)

add_library(embank_encoder
  checkpoint.cc device.cc encoder.cc entries.cc head.cc pooling.cc prepare.cc sequence.cc
  tokenizer.cc tokenizer_json.cc)
add_dependencies(embank_encoder tokenizers_ffi)
target_link_libraries(embank_encoder
  PUBLIC embank_base
  PRIVATE embank_forward embank_json embank_tensor_index protobuf::libprotobuf
          ${crate_library} ${CMAKE_DL_LIBS})
