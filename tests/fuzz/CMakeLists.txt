# `make fuzz` configures a build of its own with Clang and the sanitizers.
add_custom_target(fuzzers)
foreach(parser npy delimited hex units yaml)
  add_executable(fuzz-${parser} ${parser}.cpp)
  target_include_directories(fuzz-${parser} PRIVATE ..)
  target_link_libraries(fuzz-${parser} PRIVATE gpubatch_io)
  target_link_options(fuzz-${parser} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${parser})
endforeach()

# Only the parser, not all of the batch layer.
target_sources(fuzz-yaml PRIVATE ../../src/batch/yaml/yaml.cpp ../../src/batch/yaml/yaml_node.cpp ../../src/batch/words.cpp)
find_package(yaml-cpp REQUIRED)
target_link_libraries(fuzz-yaml PRIVATE ${YAML_CPP_LIBRARIES})
