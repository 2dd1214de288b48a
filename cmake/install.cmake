# What `cmake --install` puts under a prefix. The folders are fixed, because `embank` looks for the
# worker beside itself, and both look for their modules and scripts in ../lib/embank.

include(CMakePackageConfigHelpers)

# The prefix can move. The libraries that it was built with, and its Python, stay where they are.
list(TRANSFORM EMBANK_TORCH_VERSIONS PREPEND torch- OUTPUT_VARIABLE modules)
set_target_properties(embank embank-worker worker ${modules} PROPERTIES
  INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS embank embank-worker DESTINATION bin COMPONENT programs)
install(TARGETS worker DESTINATION lib/embank COMPONENT programs)
install(TARGETS ${modules} DESTINATION lib/embank COMPONENT programs OPTIONAL)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python DESTINATION lib/embank OPTIONAL)
install(DIRECTORY proto/embank DESTINATION share/embank/proto)

set(completion ${PROJECT_BINARY_DIR}/completion/embank)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/completion)
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:embank>\" completion
  OUTPUT_FILE \"${completion}\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${completion} DESTINATION share/bash-completion/completions)

# The C++ client.
foreach(part base proto net client)
  set_target_properties(embank_${part} PROPERTIES EXPORT_NAME ${part})
  install(TARGETS embank_${part} EXPORT embank ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
endforeach()
target_compile_features(embank_client INTERFACE cxx_std_20)

set(headers ${PROJECT_BINARY_DIR}/public-headers)
install(CODE "include(\"${CMAKE_CURRENT_LIST_DIR}/public_headers.cmake\")
  write_public_headers(\"${PROJECT_SOURCE_DIR}\" \"${headers}\")")
install(DIRECTORY ${headers}/ DESTINATION include/embank)
install(FILES ${PROJECT_BINARY_DIR}/generated/embank/v1/embank.pb.h DESTINATION include/embank/v1)

set(package lib/cmake/embank)
configure_package_config_file(cmake/embank-config.cmake.in embank-config.cmake
  INSTALL_DESTINATION ${package})
write_basic_package_version_file(embank-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/embank-config.cmake
              ${PROJECT_BINARY_DIR}/embank-config-version.cmake DESTINATION ${package})
install(EXPORT embank NAMESPACE embank:: FILE embank-targets.cmake DESTINATION ${package})
