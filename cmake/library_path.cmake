# The programs carry the folders of their libraries, so that they need no LD_LIBRARY_PATH. None of
# those folders names the prefix, so it can be moved.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# CMake leaves out the folders that the compiler searches by itself. Those of a compiler's module
# and of LIBRARY_PATH are among them, though the loader does not know them.
set(compiler_folders ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
list(FILTER compiler_folders EXCLUDE REGEX "^(/usr)?/lib(64)?(/${CMAKE_LIBRARY_ARCHITECTURE})?$")
# These hold what is only for linking against.
list(FILTER compiler_folders EXCLUDE REGEX "/stubs/?$|/lib/gcc(/|$)|-conda-linux-gnu/")
list(APPEND CMAKE_INSTALL_RPATH ${compiler_folders})

# Where the module for Parquet is, and what it needs.
list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN/../lib/gpubatch")
