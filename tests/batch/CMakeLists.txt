gpubatch_tests(batch-tests 3 .)
target_link_libraries(batch-tests PRIVATE gpubatch_check)
add_dependencies(batch-tests gpubatch-all)
# These tests only wait for other programs, so they are built for a short compile.
target_compile_options(batch-tests PRIVATE -O0)
set_target_properties(batch-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      DISABLE_PRECOMPILE_HEADERS ON)
