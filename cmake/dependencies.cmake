# tools/setup and environment.yml list the packages that provide these.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
# `submit` launches workloads with this one, since another MPI's may come first on PATH.
get_filename_component(mpi_programs "${MPI_CXX_COMPILER}" DIRECTORY)
get_filename_component(mpi_suffix "${MPI_CXX_COMPILER}" LAST_EXT) # as in Debian's mpicxx.mpich
find_program(GPUBATCH_MPIRUN NAMES mpirun${mpi_suffix} mpirun HINTS ${mpi_programs} NO_DEFAULT_PATH
             DOC "The launcher of the MPI that is linked")
# Every other MPI is taken to have MPICH's launcher, as Intel's and MVAPICH do.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_CXX)
check_cxx_symbol_exists(OPEN_MPI mpi.h GPUBATCH_OPEN_MPI)
unset(CMAKE_REQUIRED_LIBRARIES)
file(GENERATE OUTPUT launcher CONTENT
     "$<IF:$<BOOL:${GPUBATCH_MPIRUN}>,${GPUBATCH_MPIRUN},mpirun>$<$<BOOL:${GPUBATCH_OPEN_MPI}>: --oversubscribe>\n")
find_package(Threads REQUIRED)
find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
# iconv is in glibc, but a prefix that has GNU libiconv hides that header with its own.
find_library(ICONV_LIBRARY iconv)

find_package(ZLIB REQUIRED)
set(codec_includes ${ZLIB_INCLUDE_DIRS})
set(codec_libraries ${ZLIB_LIBRARIES})
foreach(codec deflate zstd blosc lzf)
  find_path(${codec}_INCLUDE_DIR NAMES ${codec}.h lib${codec}.h PATH_SUFFIXES lib${codec} REQUIRED)
  find_library(${codec}_LIBRARY ${codec} REQUIRED)
  list(APPEND codec_includes ${${codec}_INCLUDE_DIR})
  list(APPEND codec_libraries ${${codec}_LIBRARY})
endforeach()

# A library that is loaded at run time goes by the name that its package keeps across upgrades.
function(run_time_name variable library)
  file(REAL_PATH ${library} path)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" path ${path})
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

find_path(UDUNITS_INCLUDE_DIR udunits2.h PATH_SUFFIXES udunits2 REQUIRED)
find_library(UDUNITS_LIBRARY ${CMAKE_SHARED_LIBRARY_PREFIX}udunits2${CMAKE_SHARED_LIBRARY_SUFFIX} REQUIRED)
run_time_name(udunits_run_time ${UDUNITS_LIBRARY})

set(GPUBATCH_HDF5 AUTO CACHE STRING "Read HDF5 and NetCDF-4: ON, OFF, or AUTO if it is found")
set(WITH_HDF5 OFF)
if(GPUBATCH_HDF5)
  # Not FindHDF5, which wants a C compiler and takes seconds.
  pkg_check_modules(hdf5 QUIET hdf5)
  find_path(HDF5_INCLUDE_DIR hdf5.h HINTS ${hdf5_INCLUDE_DIRS} $ENV{HDF5_ROOT}/include)
  find_library(HDF5_LIBRARY ${CMAKE_SHARED_LIBRARY_PREFIX}hdf5${CMAKE_SHARED_LIBRARY_SUFFIX}
               HINTS ${hdf5_LIBRARY_DIRS} $ENV{HDF5_ROOT}/lib)
  if(HDF5_INCLUDE_DIR AND HDF5_LIBRARY)
    set(WITH_HDF5 ON)
    run_time_name(hdf5_run_time ${HDF5_LIBRARY})
  elseif(NOT GPUBATCH_HDF5 STREQUAL AUTO)
    message(FATAL_ERROR "GPUBATCH_HDF5 is on, but HDF5 was not found; set HDF5_ROOT")
  endif()
endif()
message(STATUS "HDF5 inputs: ${WITH_HDF5}")
