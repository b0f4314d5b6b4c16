add_custom_target(gpubatch-all)

configure_file(core/version.hpp.in generated/core/version.hpp)
gpubatch_library(core LINKS fmt::fmt nlohmann_json::nlohmann_json Boost::program_options Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gpubatch_core PUBLIC . ../include ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(WITH_HDF5)
  gpubatch_library(io EXCEPT io/formats/hdf5_absent.cpp LINKS gpubatch_core)
  # A parallel HDF5's header includes MPI's.
  target_include_directories(gpubatch_io SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(gpubatch_io PRIVATE GPUBATCH_HDF5_LIBRARY="${hdf5_run_time}")
else()
  file(GLOB need_hdf5 RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} io/formats/hdf5_*.cpp)
  list(REMOVE_ITEM need_hdf5 io/formats/hdf5_absent.cpp)
  gpubatch_library(io EXCEPT ${need_hdf5} LINKS gpubatch_core)
endif()
target_include_directories(gpubatch_io SYSTEM PRIVATE ${codec_includes})
target_link_libraries(gpubatch_io PRIVATE ${codec_libraries})
add_subdirectory(arrow_module)
target_include_directories(gpubatch_io SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
if(ICONV_LIBRARY)
  target_link_libraries(gpubatch_core PRIVATE ${ICONV_LIBRARY})
endif()
gpubatch_library(cpu LINKS gpubatch_core PkgConfig::openblas)
gpubatch_library(mpi LINKS gpubatch_core)
target_link_libraries(gpubatch_mpi PRIVATE MPI::MPI_CXX)

if(WITH_CUDA)
  # The static runtime looks for the driver only when it is called, so a login node needs none.
  gpubatch_library(gpu EXCEPT gpu/absent.cpp LINKS gpubatch_core CUDA::cudart_static)
  # cuBLAS is loaded at run time, by the name that stays the same within a major release.
  target_compile_definitions(gpubatch_gpu PRIVATE GPUBATCH_CUBLAS_LIBRARY="$<TARGET_FILE_DIR:CUDA::cublas>/libcublas.so.${CUDAToolkit_VERSION_MAJOR}")
  target_compile_definitions(gpubatch_gpu PRIVATE GPUBATCH_NVRTC_LIBRARY="$<TARGET_FILE_DIR:CUDA::nvrtc>/libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}")
  # Its own major release is one behind the toolkit's.
  math(EXPR solver_major "${CUDAToolkit_VERSION_MAJOR} - 1")
  target_compile_definitions(gpubatch_gpu PRIVATE GPUBATCH_CUSOLVER_LIBRARY="$<TARGET_FILE_DIR:CUDA::cusolver>/libcusolver.so.${solver_major}")
  # For users' workloads, where there is no toolkit to build them with.
  add_library(gpubatch_gpu_absent STATIC gpu/absent.cpp)
  target_link_libraries(gpubatch_gpu_absent PUBLIC gpubatch_core)
  target_compile_definitions(gpubatch_gpu_absent PRIVATE GPUBATCH_WITH_CUDA=0)
else()
  gpubatch_library(gpu EXCEPT gpu/runtime.cpp gpu/blas.cpp gpu/eigen.cpp gpu/compiled.cpp LINKS gpubatch_core)
endif()
target_compile_definitions(gpubatch_gpu PUBLIC GPUBATCH_WITH_CUDA=$<BOOL:${WITH_CUDA}>)

gpubatch_library(engine LINKS gpubatch_io gpubatch_mpi gpubatch_gpu)

add_subdirectory(formula)
gpubatch_library(search LINKS gpubatch_engine)
add_subdirectory(neighbours)

add_library(gpubatch_algorithms INTERFACE)
file(GLOB algorithms CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/algorithms algorithms/*)
foreach(name ${algorithms})
  gpubatch_algorithm(${name})
endforeach()
target_link_libraries(gpubatch_formula PRIVATE gpubatch_algorithms)

foreach(name eval stats cov pca knn kmeans hamming pi add dot matvec matmul generate devices)
  gpubatch_workload(${name})
endforeach()
# All its objects, since nothing refers to a file that only registers a function of the language.
target_link_libraries(gpubatch-eval PRIVATE $<TARGET_OBJECTS:gpubatch_formula> gpubatch_formula)
target_link_libraries(gpubatch_hamming PUBLIC gpubatch_search)
target_link_libraries(gpubatch_knn PUBLIC gpubatch_neighbours)
target_link_libraries(gpubatch_kmeans PUBLIC gpubatch_neighbours)
target_link_libraries(gpubatch_pca PUBLIC gpubatch_cov)
target_link_libraries(gpubatch-cov PRIVATE gpubatch_pca)
target_link_libraries(gpubatch-stats PRIVATE gpubatch_formula)

file(GLOB front_end CONFIGURE_DEPENDS cli/*.cpp)
add_subdirectory(batch)
add_subdirectory(check)
add_executable(gpubatch ${front_end})
target_link_libraries(gpubatch PRIVATE gpubatch_check)
target_compile_options(gpubatch PRIVATE $<$<CONFIG:Release>:-O1>)  # as for the libraries behind it
target_compile_definitions(gpubatch PRIVATE GPUBATCH_CMAKE="${CMAKE_COMMAND}")
add_dependencies(gpubatch-all gpubatch)
add_subdirectory(report)
