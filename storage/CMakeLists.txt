find_package(RocksDB CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(embank_storage
  caretaker.cc catalog.cc checksum.cc database.cc database_recovery.cc disk_faults.cc entry_cache.cc
  keys.cc record.cc rocksdb_options.cc size_limit.cc store.cc store_folder.cc store_owner.cc
  store_upkeep.cc write_pacer.cc)
target_link_libraries(embank_storage
  PUBLIC embank_base
  PRIVATE embank_sha256 nlohmann_json::nlohmann_json PkgConfig::xxhash RocksDB::rocksdb-shared)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(embank_storage PRIVATE checksum_avx2.cc)
  set_source_files_properties(checksum_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
