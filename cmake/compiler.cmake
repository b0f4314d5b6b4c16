set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24 CACHE STRING "Files to a unit in a unity build; 0 for all")

# Results must not depend on where a compiler chooses to fuse a multiply and an add: the host and
# the GPU merge partials with the same code, and must get the same bits.
set(exact_cxx_flags -ffp-contract=off -fopenmp-simd)
# GCC's points-to analysis can lose a pointer in a copy of a nested struct, and then deletes the
# stores through it. Taking each struct as a whole avoids that in any code, ours or a user's.
set(whole_structs_flag --param=max-fields-for-field-sensitive=0)
set(gcc_flags "$<$<CXX_COMPILER_ID:GNU>:${whole_structs_flag}>")
set(cxx_flags ${exact_cxx_flags} ${gcc_flags} -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # It finds an overlap in the standard library's "text" + std::string, wherever that is inlined.
  list(APPEND cxx_flags -Wno-restrict)
endif()
if(GPUBATCH_WERROR)
  list(APPEND cxx_flags -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")
add_link_options(LINKER:--as-needed)
