# These tests are in Python, because the libraries that people write their files with are.
add_executable(read-array read_array.cpp)
target_link_libraries(read-array PRIVATE gpubatch_engine)
set_target_properties(read-array PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
gpubatch_pytests(formats)
