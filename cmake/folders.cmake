# embank_add_sources(TARGET FOLDER... [AS_ONE NAME] [EXCEPT FILE...]) adds the .cc files of those
# folders to a target.
#
# Each folder is compiled as one unit, because most of a file's compile time goes into the headers of
# LibTorch, gRPC and RocksDB. So the names in its anonymous namespaces must differ from file to file.
# AS_ONE makes one unit of all the folders. A file that has compile options of its own is compiled alone.
function(embank_add_sources target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  cmake_parse_arguments(given "" AS_ONE EXCEPT ${ARGN})
  foreach(folder IN LISTS given_UNPARSED_ARGUMENTS)
    file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cc)
    # A new file changes its folder. Unlike the glob's own check, this leaves an idle build silent.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder})
    list(REMOVE_ITEM sources ${given_EXCEPT})
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(given_AS_ONE)
      set(group ${given_AS_ONE})
    endif()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

# embank_add_script(FILE) adds a script for base/system/script.h to run.
function(embank_add_script file)
  cmake_path(GET file FILENAME name)
  configure_file(${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} COPYONLY)
  install(FILES ${file} DESTINATION lib/embank COMPONENT programs)
endfunction()
