set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_dir})

set(protos embank/v1/admin embank/v1/embank embank/v1/local embank/worker/v1/worker)
foreach(proto IN LISTS protos)
  list(APPEND proto_files ${CMAKE_CURRENT_SOURCE_DIR}/${proto}.proto)
  foreach(suffix pb.cc pb.h grpc.pb.cc grpc.pb.h)
    list(APPEND generated_files ${generated_dir}/${proto}.${suffix})
  endforeach()
endforeach()
add_custom_command(
  OUTPUT ${generated_files}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${generated_dir}
          --grpc_out ${generated_dir}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${proto_files}
  DEPENDS ${proto_files}
  COMMENT "Generating C++ from the protos")
add_custom_target(generated DEPENDS ${generated_files})

add_library(embank_proto ${generated_files})
embank_add_sources(embank_proto .)
# The services are compiled together. The messages' files have names that would clash.
list(FILTER generated_files INCLUDE REGEX "grpc\\.pb\\.cc$")
set_source_files_properties(${generated_files} PROPERTIES UNITY_GROUP services)
add_dependencies(embank_proto generated)
target_include_directories(embank_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated_dir}>)
target_link_libraries(embank_proto PUBLIC embank_base gRPC::grpc++ protobuf::libprotobuf)
