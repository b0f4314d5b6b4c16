# gpubatch_library(NAME [EXCEPT file...] [LINKS target...]): the .cpp files under the folder NAME.
function(gpubatch_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(REMOVE_ITEM sources "" ${arg_EXCEPT})
  add_library(gpubatch_${name} STATIC ${sources})
  target_link_libraries(gpubatch_${name} PUBLIC ${arg_LINKS})
endfunction()

# gpubatch_one_file(TARGET FILE): an MPI executable from one file. Without CUDA, a .cu file is C++.
function(gpubatch_one_file target file)
  add_executable(${target} ${file})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  if(NOT WITH_CUDA)
    set_source_files_properties(${file} PROPERTIES LANGUAGE CXX)
  endif()
  target_link_libraries(${target} PRIVATE gpubatch_engine)
endfunction()

# gpubatch_sources(VARIABLE FOLDER): the files of a folder, whose .cu files are only for the GPU.
function(gpubatch_sources variable folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(WITH_CUDA)
    file(GLOB kernels CONFIGURE_DEPENDS ${folder}/*.cu)
  endif()
  set(${variable} ${sources} ${kernels} PARENT_SCOPE)
  # A unity build must not change what is inlined into the kernels. Size 0 is the linters'.
  if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE EQUAL 0)
    list(FILTER sources INCLUDE REGEX "/cpu[^/]*$")
    set_source_files_properties(${sources} ${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

# gpubatch_program(TARGET FOLDER): an MPI executable from a folder.
function(gpubatch_program target folder)
  gpubatch_sources(sources ${folder})
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE gpubatch_engine gpubatch_cpu)
endfunction()

# gpubatch_algorithm(NAME): the library gpubatch_NAME, from algorithms/NAME.
function(gpubatch_algorithm name)
  gpubatch_sources(sources algorithms/${name})
  add_library(gpubatch_${name} STATIC ${sources})
  target_link_libraries(gpubatch_${name} PUBLIC gpubatch_engine gpubatch_cpu)
  target_link_libraries(gpubatch_algorithms INTERFACE gpubatch_${name})
endfunction()

# gpubatch_workload(NAME): gpubatch-NAME, from workloads/NAME.cpp, NAME.cu or the folder NAME. It
# links only the algorithm of its own name, so that it builds without the others.
function(gpubatch_workload name)
  set(stem ${CMAKE_CURRENT_SOURCE_DIR}/workloads/${name})
  file(GLOB file CONFIGURE_DEPENDS ${stem}.cpp ${stem}.cu)
  if(file)
    gpubatch_one_file(gpubatch-${name} ${file})
  else()
    gpubatch_program(gpubatch-${name} ${stem})
  endif()
  target_link_libraries(gpubatch-${name} PRIVATE $<TARGET_NAME_IF_EXISTS:gpubatch_${name}>)
  add_dependencies(gpubatch-all gpubatch-${name})
  install(TARGETS gpubatch-${name} DESTINATION bin)
endfunction()
