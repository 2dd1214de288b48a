find_package(Iconv REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_library(embank_corpus)
embank_add_sources(embank_corpus . formats text)
target_sources(embank_corpus PRIVATE parquet/module.cc)
target_link_libraries(embank_corpus
  PUBLIC embank_base
  PRIVATE embank_json Iconv::Iconv PkgConfig::zstd simdutf::simdutf ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_library(embank_parquet MODULE formats/columns.cc)
embank_add_sources(embank_parquet parquet EXCEPT parquet/module.cc)
target_link_libraries(embank_parquet PRIVATE embank_base Parquet::parquet_shared)
target_link_options(embank_parquet PRIVATE LINKER:--no-undefined)
set_target_properties(embank_parquet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(embank_corpus embank_parquet)
