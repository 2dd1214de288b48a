# Token ids to hidden states, with the kernels for a GPU. It needs LibTorch and no other library, so
# that it can be built alone on a GPU host.
add_library(embank_forward)
embank_add_sources(embank_forward . ../gpu EXCEPT ../gpu/gpu_cuda.cc ../gpu/gpu_none.cc)
target_link_libraries(embank_forward PUBLIC LibTorch)
set_target_properties(embank_forward PROPERTIES POSITION_INDEPENDENT_CODE ON)
