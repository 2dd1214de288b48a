add_library(embank_corpus conllu.cc line_reader.cc neighbours.cc npy_writer.cc reader.cc)
target_link_libraries(embank_corpus PUBLIC embank_base PRIVATE simdutf::simdutf)
