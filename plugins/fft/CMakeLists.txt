# No other plugin links FFTW, because its planner is not thread-safe.
pkg_check_modules(Fftw REQUIRED IMPORTED_TARGET fftw3 fftw3f)
find_library(FFTW_OMP fftw3_omp HINTS ${Fftw_LIBRARY_DIRS} REQUIRED)
find_library(FFTWF_OMP fftw3f_omp HINTS ${Fftw_LIBRARY_DIRS} REQUIRED)
feedhorn_add_plugin(fft-fftw SOURCES fftw/fftw.cpp
                    LIBRARIES plugin-support ${FFTW_OMP} ${FFTWF_OMP} PkgConfig::Fftw)
if(FEEDHORN_HAVE_CUDA)
  feedhorn_add_plugin(fft-cufft SOURCES cufft/cufft.cpp LIBRARIES cuda-support CUDA::cufft)
endif()
