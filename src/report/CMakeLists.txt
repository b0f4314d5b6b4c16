# The page's template goes into the program, so that it works wherever it is copied.
file(READ page.html.mustache page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html.mustache)
file(CONFIGURE OUTPUT generated/page_template.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpubatch_report STATIC ${sources})
target_include_directories(gpubatch_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(gpubatch_report PUBLIC gpubatch_batch PRIVATE gpubatch_io)
# Nothing here is hot, so it is built for a short compile.
target_compile_options(gpubatch_report PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(gpubatch_report PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

target_link_libraries(gpubatch PRIVATE gpubatch_report)
