feedhorn_add_plugin(comm-single SOURCES single/single.cpp)
if(TARGET mpi-support)
  feedhorn_add_plugin(comm-mpi SOURCES mpi/mpi.cpp LIBRARIES mpi-support)
endif()
