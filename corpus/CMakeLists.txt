find_package(Iconv REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_library(embank_corpus
  array_writers.cc byte_source.cc columns.cc conll.cc conllu.cc csv.cc csv_rows.cc
  foreign_formats.cc json_records.cc neighbours.cc parquet_module.cc plain_text.cc reader.cc
  record.cc text_stream.cc writer.cc)
target_link_libraries(embank_corpus
  PUBLIC embank_base
  PRIVATE embank_json Iconv::Iconv PkgConfig::zstd ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_library(embank_parquet MODULE columns.cc parquet_reader.cc parquet_writer.cc)
target_link_libraries(embank_parquet PRIVATE embank_base Parquet::parquet_shared)
target_link_options(embank_parquet PRIVATE LINKER:--no-undefined)
set_target_properties(embank_parquet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(embank_corpus embank_parquet)
