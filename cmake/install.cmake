# What `cmake --install` and CPack deliver. Every part finds the others by a relative path, so a prefix can move.
include(CMakePackageConfigHelpers)

if(LUAGENT_ROCK_DIR)
  install(TARGETS luagent_lua DESTINATION ${LUAGENT_ROCK_DIR})
  install(TARGETS ${module_targets} DESTINATION ${LUAGENT_ROCK_DIR}/luagent)
  return()
endif()

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
# It is linked apart. To change the search path of the build's own on installing, CMake would pad that with empty
# entries, and so have it load libraries from the working directory.
luagent_add_program(luagent_installed BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/${lib_from_bin}"
                    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/to-install)

install(TARGETS luagent_installed)
install(TARGETS luagent_shared EXPORT luagent)
install(TARGETS luagent_lua DESTINATION ${CMAKE_INSTALL_LIBDIR}/lua/5.4)
install(TARGETS ${module_targets} DESTINATION ${CMAKE_INSTALL_LIBDIR}/luagent)
install(FILES ${lib_dir}/libluagent.a TYPE LIB)
install(FILES src/api/luagent.h TYPE INCLUDE)
install(DIRECTORY lua DESTINATION ${CMAKE_INSTALL_DATADIR}/luagent)
install(DIRECTORY docs examples TYPE DOC)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/luagent)
list(JOIN static_libraries " " static_flags)
configure_file(packaging/luagent.pc.in luagent.pc @ONLY)
configure_package_config_file(packaging/luagent-config.cmake.in luagent-config.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(luagent-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/luagent.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/luagent-config.cmake ${PROJECT_BINARY_DIR}/luagent-config-version.cmake
        DESTINATION ${package_dir})
install(EXPORT luagent FILE luagent-targets.cmake NAMESPACE luagent:: DESTINATION ${package_dir})

# The program writes its own manual and completion.
foreach(entry man:man/man1/luagent.1 bash:bash-completion/completions/luagent zsh:zsh/vendor-completions/_luagent
              fish:fish/vendor_completions.d/luagent.fish)
  string(REGEX MATCH "^(.*):(.*)/(.*)$" _ ${entry})
  set(file ${PROJECT_BINARY_DIR}/manual/${CMAKE_MATCH_3})
  install(CODE "file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/manual\")
    execute_process(COMMAND \"$<TARGET_FILE:luagent>\" manual ${CMAKE_MATCH_1} OUTPUT_FILE \"${file}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${CMAKE_MATCH_2})
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The luagent project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "lua-argparse, lua-lpeg, lua-rex-pcre2, lua-socket")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "git, ca-certificates")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lua-busted")
  include(CPack)
endif()
