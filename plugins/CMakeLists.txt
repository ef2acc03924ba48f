# Private helpers. Headers are included by their path from this folder.
add_library(plugin-support INTERFACE)
target_include_directories(plugin-support INTERFACE .)
target_link_libraries(plugin-support INTERFACE Feedhorn::sdk fmt::fmt OpenMP::OpenMP_CXX)

add_library(text-table STATIC common/text.cpp common/text_table.cpp)
target_link_libraries(text-table PUBLIC plugin-support)

# Kernels are built for AVX-512, AVX2 or NEON, and for emulated 128-bit vectors as the fallback.
# They keep arrays of vectors, which the scalable targets do not allow.
add_library(simd-support INTERFACE)
target_link_libraries(simd-support INTERFACE plugin-support PkgConfig::Highway)
target_compile_definitions(simd-support INTERFACE HWY_BROKEN_EMU128=0
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

if(FEEDHORN_HAVE_CUDA)
  add_library(cuda-support INTERFACE)
  target_link_libraries(cuda-support INTERFACE plugin-support CUDA::cudart)
  target_compile_options(cuda-support INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
endif()

if(MPI_C_FOUND)
  add_library(mpi-support INTERFACE)
  target_link_libraries(mpi-support INTERFACE plugin-support MPI::MPI_C)
  target_compile_definitions(mpi-support INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()

# Compiles a source that uses common/loops.hpp a second time, as CUDA.
function(add_as_cuda target source)
  get_filename_component(name "${source}" NAME_WE)
  set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/${name}.cu")
  file(CONFIGURE OUTPUT "${wrapper}" CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
  target_sources(${target} PRIVATE "${wrapper}")
endfunction()

# One plugin as <name>-cpu and <name>-cuda, from the same sources and <kernels>-cpu or -cuda.
function(add_plugin_on_each_device name kernels)
  set(devices cpu)
  if(FEEDHORN_HAVE_CUDA)
    list(APPEND devices cuda)
  endif()
  foreach(device ${devices})
    feedhorn_add_plugin(${name}-${device} SOURCES ${ARGN} LIBRARIES ${kernels}-${device})
    target_compile_definitions(${name}-${device} PRIVATE FEEDHORN_DEVICE="${device}")
  endforeach()
endfunction()

foreach(family device comm fft reduce gridder predictor imaging io report pulsar solver)
  add_subdirectory(${family})
endforeach()
