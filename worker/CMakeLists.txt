# Shared, because the modules for torch call into it.
add_library(worker SHARED)
embank_add_sources(worker . EXCEPT loader.cc)
target_link_libraries(worker PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,embank_encoder> embank_net embank_cli11
  INTERFACE absl::statusor absl::str_format absl::synchronization)
set_target_properties(worker PROPERTIES PREFIX "")

add_executable(embank-worker loader.cc)
# Before glibc 2.34, libstdc++ has no threads unless libpthread is there from the start.
target_link_libraries(embank-worker PRIVATE ${CMAKE_DL_LIBS} -Wl,--no-as-needed -lpthread)
add_dependencies(embank-worker torch-${EMBANK_TORCH})
