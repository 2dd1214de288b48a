# With these, test_gpu_path.py runs the forward pass within Python, where it can watch each operation.
add_executable(describe-model describe_model.cc)
target_link_libraries(describe-model PRIVATE embank_json embank_model)

add_library(forward_bridge MODULE bridge.cc)
target_link_libraries(forward_bridge PRIVATE
  embank_forward_${EMBANK_TORCH} LibTorch nlohmann_json::nlohmann_json)
set_target_properties(forward_bridge PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_dependencies(test-programs describe-model forward_bridge)
