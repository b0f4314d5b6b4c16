file(GLOB sources CONFIGURE_DEPENDS *.cpp cpu/*.cpp)
add_library(gpubatch_neighbours STATIC ${sources})
target_link_libraries(gpubatch_neighbours PUBLIC gpubatch_search gpubatch_cpu)
# It changes no value, and without it each square root is a call.
target_compile_options(gpubatch_neighbours PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>")

if(WITH_CUDA)
  # Code for sm_90a runs on nothing else, so it is built for that alone, and chosen at run time.
  file(GLOB hopper CONFIGURE_DEPENDS hopper/*.cu)
  add_library(gpubatch_hopper OBJECT ${hopper})
  set_target_properties(gpubatch_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(gpubatch_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  target_link_libraries(gpubatch_hopper PRIVATE gpubatch_search)

  file(GLOB kernels CONFIGURE_DEPENDS gpu/*.cu)
  target_sources(gpubatch_neighbours PRIVATE ${kernels} $<TARGET_OBJECTS:gpubatch_hopper>)
endif()
