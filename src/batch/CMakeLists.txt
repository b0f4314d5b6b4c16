find_package(yaml-cpp REQUIRED)

# The templates and site profiles go into the program, so that it works wherever it is copied.
set(entries "")
foreach(folder pbs slurm templates examples)
  file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.mustache
       ${PROJECT_SOURCE_DIR}/${folder}/sites/*.yaml ${PROJECT_SOURCE_DIR}/${folder}/above.cu)
  foreach(path ${paths})
    file(READ ${path} text)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${path})
    string(APPEND entries "{\"${name}\", R\"built_in(${text})built_in\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
endforeach()
file(CONFIGURE OUTPUT generated/built_in_files.inc CONTENT "@entries@" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(gpubatch_batch STATIC ${sources})
target_include_directories(gpubatch_batch PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(gpubatch_batch PUBLIC gpubatch_core PRIVATE ${YAML_CPP_LIBRARIES})
target_compile_definitions(gpubatch_batch PRIVATE GPUBATCH_MPIRUN="${GPUBATCH_MPIRUN}"
                           GPUBATCH_OPEN_MPI=$<BOOL:${GPUBATCH_OPEN_MPI}>)
# Nothing here is hot, so it is built for a short compile.
target_compile_options(gpubatch_batch PRIVATE $<$<CONFIG:Release>:-O1>)
