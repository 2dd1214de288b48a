find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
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
  DEPENDS ${crate}/Cargo.toml ${crate}/Cargo.lock ${crate}/src/lib.rs ${crate}/src/bert.rs
  COMMENT "Building the tokenizers crate")
add_custom_target(tokenizers_ffi DEPENDS ${crate_library})

# What needs no LibTorch.
add_library(embank_encoder cpu/amx.cc cpu/simd.cc cpu/threads.cc)
embank_add_sources(embank_encoder . tokens)
embank_add_script(find_torch.py)
add_dependencies(embank_encoder tokenizers_ffi)
target_link_libraries(embank_encoder PUBLIC embank_model hwy::hwy PRIVATE TBB::tbb ${crate_library})

# The rest, once for each version of torch. It is linked to no LibTorch: the worker loads that first.
foreach(version IN LISTS EMBANK_TORCH_VERSIONS)
  set(headers ${EMBANK_TORCH_HEADERS}/${version})
  add_library(embank_forward_${version} OBJECT EXCLUDE_FROM_ALL)
  embank_add_sources(embank_forward_${version} forward gpu AS_ONE forward)
  target_include_directories(embank_forward_${version} SYSTEM PUBLIC ${headers})

  add_library(embank_network_${version} OBJECT EXCLUDE_FROM_ALL)
  embank_add_sources(embank_network_${version} cpu network AS_ONE network
    EXCEPT cpu/amx.cc cpu/simd.cc cpu/threads.cc)
  target_link_libraries(embank_network_${version} PRIVATE
    $<COMPILE_ONLY:embank_base> embank_forward_${version})

  add_library(torch-${version} MODULE EXCLUDE_FROM_ALL)
  target_link_libraries(torch-${version} PRIVATE
    embank_forward_${version} embank_network_${version} worker)
endforeach()

list(TRANSFORM EMBANK_TORCH_VERSIONS PREPEND torch- OUTPUT_VARIABLE modules)
add_custom_target(torch-modules DEPENDS ${modules})
