find_package(GTest CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O1)  # Tests spend their time in the code that they call.

add_library(LibTorch INTERFACE)
target_link_libraries(LibTorch INTERFACE
  -Wl,${EMBANK_LIBTORCH}/libtorch_cpu.so,${EMBANK_LIBTORCH}/libc10.so,-rpath,${EMBANK_LIBTORCH})

add_executable(unit_tests)
embank_add_sources(unit_tests base client corpus encoder model server storage worker)
target_sources(unit_tests PRIVATE ${PROJECT_SOURCE_DIR}/worker/result_writer.cc)
target_link_libraries(unit_tests PRIVATE
  embank_client embank_corpus embank_encoder embank_json embank_server
  embank_forward_${EMBANK_TORCH} embank_network_${EMBANK_TORCH} LibTorch RocksDB::rocksdb-shared GTest::gmock GTest::gtest_main)
add_dependencies(unit_tests embank-worker)
add_dependencies(test-programs unit_tests)

add_executable(embank-on-faulty-disk support/faulty_disk.cc)
target_link_libraries(embank-on-faulty-disk PRIVATE embank_commands RocksDB::rocksdb-shared)
add_dependencies(test-programs embank-on-faulty-disk)

add_library(fake-cuda-driver MODULE support/fake_cuda_driver.cc)
set_target_properties(fake-cuda-driver PROPERTIES OUTPUT_NAME libcuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake-cuda)
add_dependencies(test-programs fake-cuda-driver)

if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  target_sources(embank_commands PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/sanitizers/abseil_locks.cc)
endif()

add_subdirectory(fuzz)
add_subdirectory(encoder/gpu_path)
