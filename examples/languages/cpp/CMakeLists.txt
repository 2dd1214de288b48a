cmake_minimum_required(VERSION 3.25)
project(embank_example LANGUAGES C CXX)

find_package(embank 0.1 REQUIRED)

add_executable(get get.cc)
target_link_libraries(get PRIVATE embank::client)
