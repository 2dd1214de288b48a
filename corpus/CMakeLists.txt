set(Iconv_IS_BUILT_IN OFF)  # GNU libiconv knows the same encodings on every host.
find_package(Iconv REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_library(embank_corpus)
embank_add_sources(embank_corpus formats parquet vectors AS_ONE formats)
embank_add_sources(embank_corpus . text AS_ONE text)
embank_add_script(parquet/read_parquet.py)
embank_add_script(parquet/write_parquet.py)
embank_add_script(vectors/read_vectors.py)
target_link_libraries(embank_corpus
  PUBLIC embank_base
  PRIVATE embank_json Iconv::Iconv PkgConfig::zstd simdutf::simdutf ZLIB::ZLIB)
