add_library(embank_client
  admin_client.cc batch_builder.cc client.cc grpc_transport.cc local_transport.cc retries.cc)
target_link_libraries(embank_client PUBLIC embank_proto)
