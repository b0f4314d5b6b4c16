# No installed file names the prefix, so it can be moved. The programs rely on this layout.
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# install_link(FOLDER TARGET): a symbolic link in a folder of the prefix, named as its target is.
function(install_link folder target)
  get_filename_component(name ${target} NAME)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${name} DESTINATION ${folder})
endfunction()

install(TARGETS gpubatch DESTINATION bin)

set(data_folders examples jobs inputs schemas pbs slurm templates)
install(DIRECTORY ${data_folders} DESTINATION share/gpubatch PATTERN runs EXCLUDE)

install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/gpubatch)
install(DIRECTORY docs DESTINATION share/doc/gpubatch)
# The manual's links expect these beside it.
foreach(folder ${data_folders})
  install_link(share/doc/gpubatch ../../gpubatch/${folder})
endforeach()

install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions RENAME gpubatch)
install(FILES packaging/modulefile DESTINATION share/modulefiles/gpubatch RENAME ${PROJECT_VERSION})

# A folder for PATH with the right mpirun, and without the rest of a conda environment.
if(GPUBATCH_MPIRUN)
  install_link(libexec/gpubatch ${GPUBATCH_MPIRUN})
endif()
