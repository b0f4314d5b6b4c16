file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpubatch_check STATIC ${sources})
target_link_libraries(gpubatch_check PUBLIC gpubatch_batch PRIVATE gpubatch_report)
# Nothing here is hot, so it is built for a short compile.
target_compile_options(gpubatch_check PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(gpubatch_check PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

# The build tree takes the installed layout, in which `check` finds its suite from bin/.
set(share ${PROJECT_BINARY_DIR}/share/gpubatch)
file(MAKE_DIRECTORY ${share})
foreach(folder jobs inputs)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${share}/${folder} SYMBOLIC)
endforeach()
