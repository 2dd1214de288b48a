cmake_minimum_required(VERSION 3.27)
project(embank VERSION 0.1.0 LANGUAGES C CXX)

option(EMBANK_TESTS "Define the targets of the tests and benchmarks, which need GoogleTest" ON)
set(EMBANK_TORCH_HEADERS "" CACHE PATH "Has a folder of torch's headers for each version, as 2.14")
set(EMBANK_TORCH 2.14 CACHE STRING "The version of torch that a plain build is for")
set(EMBANK_LIBTORCH "" CACHE PATH "Has that version's libraries, for the tests")
file(GLOB EMBANK_TORCH_VERSIONS RELATIVE ${EMBANK_TORCH_HEADERS} ${EMBANK_TORCH_HEADERS}/2.*)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/embank)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_SHARED_MODULE_PREFIX "")

set(THREADS_PREFER_PTHREAD_FLAG ON)  # As gRPC asks, or a second run of CMake would change the flags.
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdutf REQUIRED)

# GCC 14 sees array-bounds errors in nlohmann_json that are not there.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-array-bounds)
add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

# Programs that only the tests and benchmarks need.
add_custom_target(test-programs)

include(cmake/folders.cmake)

find_package(CLI11 REQUIRED)
add_library(embank_cli11 cmake/cli11.cc)
target_link_libraries(embank_cli11 PUBLIC CLI11::CLI11)
target_compile_definitions(embank_cli11 PUBLIC CLI11_COMPILE)
target_compile_options(embank_cli11 PRIVATE -O0)  # It runs once, for a few flags.

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(net)
add_subdirectory(storage)
add_subdirectory(model)
add_subdirectory(encoder)
add_subdirectory(worker)
add_subdirectory(server)
add_subdirectory(corpus)
add_subdirectory(client/cpp)
add_subdirectory(cli)
if(EMBANK_TESTS)
  add_subdirectory(bench/programs EXCLUDE_FROM_ALL)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()

include(cmake/install.cmake)
