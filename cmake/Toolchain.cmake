# Compilers, warnings and the libraries that several folders use.

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
endif()

set(FEEDHORN_HAVE_CUDA OFF)
if(FEEDHORN_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(CMAKE_CUDA_COMPILER AND CUDAToolkit_FOUND AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.25)
    if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # Machine code for Hopper; the driver compiles the PTX for Ampere, Ada and later cards.
      set(CMAKE_CUDA_ARCHITECTURES 80-virtual 90-real)
    endif()
    enable_language(CUDA)
    # CMake before 3.25.2 does not know nvcc's flag for C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
    set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
    set(FEEDHORN_HAVE_CUDA ON)
  endif()
endif()
if(NOT FEEDHORN_HAVE_CUDA)
  message(NOTICE "Building without the CUDA plugins, which need CUDA 12 and CMake 3.25 or later")
endif()

# GCC 12 gives false alarms of these kinds inside the standard library's strings and vectors.
set(false_alarms -Wno-restrict -Wno-maybe-uninitialized)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-fno-math-errno;-ffp-contract=fast>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:${false_alarms}>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra>")
if(FEEDHORN_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(Cfitsio REQUIRED IMPORTED_TARGET cfitsio)
pkg_check_modules(Erfa REQUIRED IMPORTED_TARGET erfa)

if(FEEDHORN_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
  message(NOTICE "Building without the MPI plugins")
endif()

find_path(CASACORE_INCLUDE_DIR casacore/tables/Tables/Table.h)
find_library(CASACORE_TABLES casa_tables)
find_library(CASACORE_CASA casa_casa)
if(CASACORE_INCLUDE_DIR AND CASACORE_TABLES AND CASACORE_CASA)
  add_library(casacore INTERFACE IMPORTED)
  target_include_directories(casacore INTERFACE "${CASACORE_INCLUDE_DIR}")
  target_link_libraries(casacore INTERFACE "${CASACORE_TABLES}" "${CASACORE_CASA}")
else()
  message(NOTICE "Building without Measurement Sets, which need casacore")
endif()
