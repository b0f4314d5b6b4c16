gpubatch_tests(install-tests 1 .)
target_compile_definitions(install-tests PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}"
  CXX_COMPILER="${CMAKE_CXX_COMPILER}"
  BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(install-tests gpubatch-all)
