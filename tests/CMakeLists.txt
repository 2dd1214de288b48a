find_package(GTest CONFIG REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(unit_tests
  unit/client_test.cc unit/corpus_test.cc unit/cpu_count_test.cc unit/device_test.cc
  unit/encoder_test.cc unit/flights_test.cc unit/simd_test.cc unit/storage_test.cc unit/view_test.cc)
target_link_libraries(unit_tests PRIVATE
  embank_client embank_corpus embank_encoder embank_json embank_server embank_simd
  embank_tensor_index LibTorch GTest::gmock GTest::gtest_main)
add_dependencies(unit_tests embank-worker)
add_dependencies(test-programs unit_tests)

add_subdirectory(gpu_check)
