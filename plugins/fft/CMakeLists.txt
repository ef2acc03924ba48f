# Only FFT plugins link FFTW, because its planner is not thread-safe.
pkg_check_modules(Fftw REQUIRED IMPORTED_TARGET fftw3 fftw3f)
find_library(FFTW_OMP fftw3_omp HINTS ${Fftw_LIBRARY_DIRS} REQUIRED)
find_library(FFTWF_OMP fftw3f_omp HINTS ${Fftw_LIBRARY_DIRS} REQUIRED)
feedhorn_add_plugin(fft-fftw SOURCES fftw/fftw.cpp slabs.cpp
                    LIBRARIES plugin-support ${FFTW_OMP} ${FFTWF_OMP} PkgConfig::Fftw)

find_library(FFTW_MPI fftw3_mpi HINTS ${Fftw_LIBRARY_DIRS})
find_library(FFTWF_MPI fftw3f_mpi HINTS ${Fftw_LIBRARY_DIRS})
if(TARGET mpi-support AND FFTW_MPI AND FFTWF_MPI)
  feedhorn_add_plugin(fft-fftw-mpi SOURCES fftw-mpi/fftw_mpi.cpp
    LIBRARIES mpi-support ${FFTW_MPI} ${FFTWF_MPI} ${FFTW_OMP} ${FFTWF_OMP} PkgConfig::Fftw)
endif()

if(FEEDHORN_HAVE_CUDA)
  feedhorn_add_plugin(fft-cufft SOURCES cufft/cufft.cpp LIBRARIES cuda-support CUDA::cufft)
  add_as_cuda(fft-cufft slabs.cpp)
endif()

if(FEEDHORN_HAVE_CUDA AND TARGET mpi-support AND FEEDHORN_CUFFTMP)
  file(GLOB_RECURSE header "${FEEDHORN_CUFFTMP}/cufftMp.h")
  file(GLOB_RECURSE library "${FEEDHORN_CUFFTMP}/libcufftMp.so.*")
  if(NOT header OR NOT library)
    message(FATAL_ERROR "${FEEDHORN_CUFFTMP} holds no cuFFTMp")
  endif()
  get_filename_component(headers "${header}" DIRECTORY)
  feedhorn_add_plugin(fft-cufftmp SOURCES cufftmp/cufftmp.cpp
                      LIBRARIES cuda-support mpi-support ${library})
  # Its cufft.h must hide the toolkit's.
  target_include_directories(fft-cufftmp SYSTEM BEFORE PRIVATE "${headers}")
endif()
