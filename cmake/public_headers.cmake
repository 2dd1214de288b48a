# Writes client.h into `out`, and every header of the project that it needs. Their includes gain
# "embank/", so that a name such as "base/entry.h" can't clash with one of the user's.
function(write_public_headers source out)
  set(ours "#include \"((base|client|net|proto)/[^\"]+)\"")
  file(REMOVE_RECURSE "${out}")
  set(pending client/cpp/client.h)
  while(pending)
    list(POP_FRONT pending header)
    string(REPLACE "client/cpp/" "" name ${header})
    if(EXISTS "${out}/${name}")
      continue()
    endif()

    file(READ "${source}/${header}" text)
    string(REGEX MATCHALL "${ours}" includes "${text}")
    list(TRANSFORM includes REPLACE "${ours}" "\\1")
    list(APPEND pending ${includes})

    string(REGEX REPLACE "${ours}" "#include \"embank/\\1\"" text "${text}")
    string(REPLACE "embank/client/cpp/" "embank/" text "${text}")
    file(WRITE "${out}/${name}" "${text}")
  endwhile()
endfunction()
