find_library(SLEEF_LIBRARY sleef REQUIRED)

# NVRTC is given these files as one text.
set(device_text "")
foreach(file ../../include/gpubatch/detail/philox.hpp ../../include/gpubatch/detail/reduce.cuh
             ../core/moments.hpp device/arithmetic.hpp device/launch.hpp device/sweeps.cuh)
  file(READ ${file} text)
  string(APPEND device_text "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT ../generated/formula/device_text.hpp @ONLY CONTENT
     "#pragma once\ninline constexpr const char* device_text = R\"text(@device_text@)text\";\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(gpubatch_formula STATIC ${sources})
# An operator's kernels are functors for both devices, so without CUDA its file is plain C++.
file(GLOB operators CONFIGURE_DEPENDS operators/*.cu)
target_sources(gpubatch_formula PRIVATE ${operators})
if(NOT WITH_CUDA)
  set_source_files_properties(${operators} PROPERTIES LANGUAGE CXX)
endif()
if(WITH_CUDA)
  target_sources(gpubatch_formula PRIVATE gpu/kernel.cu)
endif()
target_link_libraries(gpubatch_formula PUBLIC gpubatch_engine PRIVATE ${SLEEF_LIBRARY})
# Neither changes a value, and without them loops with sqrt or floor do not vectorise.
target_compile_options(gpubatch_formula PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
set_source_files_properties(cpu/sleef_by_2.cpp cpu/sleef_by_4.cpp cpu/sleef_by_8.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(cpu/sleef_by_4.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(cpu/sleef_by_8.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()
