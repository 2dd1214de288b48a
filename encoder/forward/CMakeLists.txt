# Token ids to hidden states. It needs LibTorch, and none of the other libraries.
add_library(embank_forward
  bags.cc embeddings.cc fused_attention.cc layers.cc padded_attention.cc positions.cc quantize.cc
  self_attention.cc torch_kernels.cc transfer.cc transformer.cc)
target_link_libraries(embank_forward PUBLIC LibTorch)
set_target_properties(embank_forward PROPERTIES POSITION_INDEPENDENT_CODE ON)
