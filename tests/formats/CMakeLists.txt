# These tests are in Python, because the libraries that people write their files with are.
add_executable(read-array read_array.cpp)
target_link_libraries(read-array PRIVATE gpubatch_engine)
set_target_properties(read-array PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  cmake_path(GET suite STEM name)
  add_test(NAME formats.${name} COMMAND ${PROJECT_SOURCE_DIR}/tools/python-with pytest -m pytest -q
           -p no:cacheprovider --junitxml=${PROJECT_BINARY_DIR}/test-results/${name}.xml ${suite})
  set_tests_properties(formats.${name} PROPERTIES ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PATH=path_list_prepend:${PROJECT_BINARY_DIR}/test-bin")
endforeach()
