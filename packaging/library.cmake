# librabbet, which shows only the functions of rabbet.h, and the command with its manual.
if(NOT CMAKE_INSTALL_LIBDIR)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The core as one object whose inner names are local, so that they cannot clash with a program's.
set(sealed ${CMAKE_CURRENT_BINARY_DIR}/rabbet.o)
add_custom_command(
  OUTPUT ${sealed}
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation --whole-archive $<TARGET_FILE:rabbet_core>
          -o ${sealed}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=rabbet_* ${sealed}
  DEPENDS rabbet_core
  VERBATIM)
add_custom_target(rabbet_sealed DEPENDS ${sealed})

add_library(rabbet_shared SHARED ${sealed})
add_library(rabbet_static STATIC ${sealed})
foreach(library rabbet_shared rabbet_static)
  add_dependencies(${library} rabbet_sealed)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME rabbet LINKER_LANGUAGE CXX
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
target_link_libraries(rabbet_shared PRIVATE rabbet_core)
set_target_properties(rabbet_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(rabbet_cli PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}/rabbet")
set_target_properties(rabbet_shared PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/rabbet")
# One run path serves both trees. CMake pads one that it must rewrite with empty entries, which
# would load libraries from whatever folder the command is run in.
set_target_properties(rabbet_cli rabbet_shared PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(rabbet_manual PROPERTIES EXCLUDE_FROM_ALL OFF)

set(static_libraries ${LIBS_LIBRARIES} simdjson ${OpenMP_C_LIB_NAMES} stdc++ m ${CMAKE_DL_LIBS})
list(JOIN static_libraries " -l" static_flags)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(rabbet.pc.in rabbet.pc @ONLY)
configure_file(rabbet-config.cmake.in rabbet-config.cmake @ONLY)
write_basic_package_version_file(rabbet-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS rabbet_cli rabbet_shared rabbet_static)
install_module(${CMAKE_INSTALL_LIBDIR}/rabbet ${CMAKE_INSTALL_DOCDIR} Unspecified)
install(FILES ${PROJECT_SOURCE_DIR}/drivers/include/rabbet.h TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/io/arrow/abi.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rabbet)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rabbet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rabbet-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/rabbet-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rabbet)
install(FILES ${PROJECT_BINARY_DIR}/rabbet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/rabbet.bash RENAME rabbet
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install_copyrights(${CMAKE_INSTALL_DOCDIR}/libraries Unspecified gcc jemalloc lz4 xxhash yaml zstd)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ example TYPE DOC)
