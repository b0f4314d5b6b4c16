# What a user's own workload is built with: the public headers, the engine's libraries and a CMake
# package. The build folder has them in the same places as a prefix does.
set(package_folder lib/cmake/gpubatch)

set(archives gpubatch_engine gpubatch_io gpubatch_mpi gpubatch_gpu gpubatch_core)
if(WITH_CUDA)
  list(APPEND archives gpubatch_gpu_absent)
endif()
set_target_properties(${archives} PROPERTIES
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpubatch)
add_dependencies(gpubatch-all ${archives})
install(TARGETS ${archives} DESTINATION lib/gpubatch)

file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
install(DIRECTORY include/ DESTINATION include)

# The engine must get the very libraries that it was compiled for. They go by the names that the
# loader knows, so that a host needs no development packages.
get_target_property(fmt_library fmt::fmt LOCATION)
get_target_property(boost_library Boost::program_options LOCATION)
set(linked ${fmt_library} ${boost_library} ${MPI_CXX_LIBRARIES} ${openblas_LINK_LIBRARIES}
           ${ICONV_LIBRARY} ${codec_libraries})
list(FILTER linked INCLUDE REGEX "^/")
set(package_libraries "")
foreach(library ${linked})
  file(REAL_PATH ${library} library)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers ERROR_QUIET)
  if(headers MATCHES "SONAME +([^\n]+)")
    cmake_path(REPLACE_FILENAME library ${CMAKE_MATCH_1})
  endif()
  list(APPEND package_libraries ${library})
endforeach()

cmake_path(GET CMAKE_MAKE_PROGRAM PARENT_PATH make_folder)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${package_folder}/gpubatch-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
configure_file(packaging/cmake/gpubatch-config.cmake.in ${package_folder}/gpubatch-config.cmake @ONLY)
configure_file(packaging/cmake/one-file.cmake.in ${package_folder}/one-file/CMakeLists.txt @ONLY)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_folder}/ DESTINATION ${package_folder})
