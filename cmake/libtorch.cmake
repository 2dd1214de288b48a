# Defines the target LibTorch, and LibTorchCuda_FOUND. Unlike LibTorch's own package, it needs no
# CUDA compiler: the project has no device code.

find_path(LibTorch_INCLUDE_DIR ATen/core/Tensor.h REQUIRED)
find_library(LibTorch_CORE c10 REQUIRED)
find_library(LibTorch_CPU torch_cpu REQUIRED)
cmake_path(GET LibTorch_CPU PARENT_PATH libtorch_folder)

add_library(LibTorch INTERFACE IMPORTED GLOBAL)
target_include_directories(LibTorch INTERFACE ${LibTorch_INCLUDE_DIR})
target_link_libraries(LibTorch INTERFACE ${LibTorch_CPU} ${LibTorch_CORE})

if(EXISTS ${libtorch_folder}/libtorch_cuda.so)
  set(LibTorchCuda_FOUND TRUE)
  # Its kernels register themselves when it is loaded, so no symbol would keep it.
  target_link_libraries(LibTorch INTERFACE
    "-Wl,--push-state,--no-as-needed,${libtorch_folder}/libtorch_cuda.so,--pop-state"
    ${libtorch_folder}/libc10_cuda.so)
endif()
