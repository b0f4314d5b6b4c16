add_custom_target(ceilings)

add_executable(gpubatch-ceiling-cpu cpu_ceiling.cpp)
target_link_libraries(gpubatch-ceiling-cpu PRIVATE gpubatch_core)
add_dependencies(ceilings gpubatch-ceiling-cpu)

if(WITH_CUDA)
  add_executable(gpubatch-ceiling-gpu gpu_ceiling.cu)
  target_link_libraries(gpubatch-ceiling-gpu PRIVATE gpubatch_gpu)
  add_executable(gpubatch-ceiling-empty empty_process.cpp)
  target_link_libraries(gpubatch-ceiling-empty PRIVATE MPI::MPI_CXX CUDA::cudart_static)
  add_dependencies(ceilings gpubatch-ceiling-gpu gpubatch-ceiling-empty)
endif()
