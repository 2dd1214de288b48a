find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

# It needs no LibTorch, so that it can be built and tested alone for another processor.
add_library(embank_simd simd.cc)
target_link_libraries(embank_simd PUBLIC hwy::hwy)

add_library(embank_cpu_kernels)
embank_add_sources(embank_cpu_kernels . EXCEPT simd.cc)
target_link_libraries(embank_cpu_kernels PUBLIC embank_forward PRIVATE embank_simd TBB::tbb)
