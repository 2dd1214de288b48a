find_package(RocksDB CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(embank_storage
  caretaker.cc catalog.cc catalog_copy.cc catalog_table.cc checksum.cc database.cc database_reads.cc
  database_recovery.cc disk_faults.cc disk_space.cc entry_cache.cc held_folder.cc keys.cc mending.cc
  record.cc rocksdb_options.cc size_limit.cc store.cc store_folder.cc store_format.cc store_merge.cc
  store_owner.cc store_upkeep.cc write_pacer.cc
  repair/new_index.cc repair/place_writer.cc repair/repair.cc repair/salvage.cc repair/survey.cc
  repair/swap.cc
  rocks/blob_file.cc rocks/file_window.cc rocks/files.cc rocks/guarded_disk.cc rocks/inspection.cc
  rocks/log_file.cc rocks/manifest.cc rocks/record_search.cc rocks/state_file.cc rocks/status.cc
  rocks/table_file.cc)
target_link_libraries(embank_storage
  PUBLIC embank_base
  PRIVATE embank_sha256 absl::crc32c nlohmann_json::nlohmann_json PkgConfig::xxhash
          RocksDB::rocksdb-shared)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(embank_storage PRIVATE checksum_avx2.cc)
  set_source_files_properties(checksum_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
