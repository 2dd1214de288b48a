# Only Clang can link these. `./dev fuzz` builds them.
function(add_fuzzer name library)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${library})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(corpus embank_corpus)
add_fuzzer(model_config embank_model)
add_fuzzer(record embank_storage)
add_fuzzer(request embank_server)
add_fuzzer(shared_memory embank_server)
add_fuzzer(tensor_index embank_model)
