add_custom_target(gpubatch-all)

configure_file(core/version.hpp.in generated/core/version.hpp)
gpubatch_library(core LINKS fmt::fmt nlohmann_json::nlohmann_json Boost::program_options Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gpubatch_core PUBLIC . ../include ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(WITH_HDF5)
  gpubatch_library(io EXCEPT io/hdf5_absent.cpp LINKS gpubatch_core)
  # A parallel HDF5's header includes MPI's.
  target_include_directories(gpubatch_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(gpubatch_io PRIVATE GPUBATCH_HDF5_LIBRARY="${hdf5_run_time}")
else()
  gpubatch_library(io EXCEPT io/hdf5.cpp io/hdf5_library.cpp io/hdf5_packing.cpp LINKS gpubatch_core)
endif()
target_include_directories(gpubatch_io SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
if(ICONV_LIBRARY)
  target_link_libraries(gpubatch_io PRIVATE ${ICONV_LIBRARY})
endif()
gpubatch_library(cpu LINKS gpubatch_core PkgConfig::openblas)
gpubatch_library(mpi LINKS gpubatch_core)
target_link_libraries(gpubatch_mpi PRIVATE MPI::MPI_CXX)

if(WITH_CUDA)
  # The static runtime looks for the driver only when it is called, so a login node needs none.
  gpubatch_library(gpu EXCEPT gpu/absent.cpp LINKS gpubatch_core CUDA::cudart_static)
  # cuBLAS is loaded at run time, by the name that stays the same within a major release.
  target_compile_definitions(gpubatch_gpu PRIVATE GPUBATCH_CUBLAS_LIBRARY="$<TARGET_FILE_DIR:CUDA::cublas>/libcublas.so.${CUDAToolkit_VERSION_MAJOR}")
  # For users' workloads, where there is no toolkit to build them with.
  add_library(gpubatch_gpu_absent STATIC gpu/absent.cpp)
  target_link_libraries(gpubatch_gpu_absent PUBLIC gpubatch_core)
  target_compile_definitions(gpubatch_gpu_absent PRIVATE GPUBATCH_WITH_CUDA=0)
else()
  gpubatch_library(gpu EXCEPT gpu/runtime.cpp gpu/blas.cpp LINKS gpubatch_core)
endif()
target_compile_definitions(gpubatch_gpu PUBLIC GPUBATCH_WITH_CUDA=$<BOOL:${WITH_CUDA}>)

gpubatch_library(engine LINKS gpubatch_io gpubatch_mpi gpubatch_gpu)

foreach(name stats cov hamming pi add dot matvec matmul generate devices)
  gpubatch_workload(${name})
endforeach()

file(GLOB front_end CONFIGURE_DEPENDS cli/*.cpp)
add_subdirectory(batch)
add_subdirectory(check)
add_executable(gpubatch ${front_end})
target_link_libraries(gpubatch PRIVATE gpubatch_check)
target_compile_definitions(gpubatch PRIVATE GPUBATCH_CMAKE="${CMAKE_COMMAND}")
add_dependencies(gpubatch-all gpubatch)
add_subdirectory(report)
