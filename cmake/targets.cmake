# gpubatch_library(NAME [EXCEPT file...] [LINKS target...]): the .cpp files under the folder NAME.
function(gpubatch_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(REMOVE_ITEM sources "" ${arg_EXCEPT})
  add_library(gpubatch_${name} STATIC ${sources})
  target_link_libraries(gpubatch_${name} PUBLIC ${arg_LINKS})
endfunction()

# gpubatch_one_file(TARGET FILE): an MPI executable from a .cu file that uses the public headers.
function(gpubatch_one_file target file)
  add_executable(${target} ${file})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  if(NOT WITH_CUDA)
    set_source_files_properties(${file} PROPERTIES LANGUAGE CXX)
  endif()
  target_link_libraries(${target} PRIVATE gpubatch_engine)
endfunction()

# gpubatch_program(TARGET FOLDER): the same from a folder, whose .cu files are only for the GPU.
function(gpubatch_program target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(WITH_CUDA)
    file(GLOB kernels CONFIGURE_DEPENDS ${folder}/*.cu)
  endif()
  add_executable(${target} ${sources} ${kernels})
  # A unity build must not change what is inlined into the kernels. Size 0 is the linters'.
  if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE EQUAL 0)
    list(FILTER sources INCLUDE REGEX "/cpu[^/]*$")
    set_source_files_properties(${sources} ${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  target_link_libraries(${target} PRIVATE gpubatch_engine gpubatch_cpu)
endfunction()

# gpubatch_workload(NAME): gpubatch-NAME, from workloads/NAME or workloads/NAME.cu.
function(gpubatch_workload name)
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/workloads/${name})
    gpubatch_program(gpubatch-${name} workloads/${name})
  else()
    gpubatch_one_file(gpubatch-${name} workloads/${name}.cu)
  endif()
  add_dependencies(gpubatch-all gpubatch-${name})
  install(TARGETS gpubatch-${name} DESTINATION bin)
endfunction()
