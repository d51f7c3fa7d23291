add_library(rabbet_cli_objects OBJECT arguments.c completion.c document.c grid.c help.c main.c
                                      man_page.c render.c signals.c terminal.c threads.c)

add_executable(rabbet_cli)
set_target_properties(rabbet_cli PROPERTIES OUTPUT_NAME rabbet
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Loading these as shared libraries would take a seventh of a small command's time.
list(TRANSFORM LIBS_LIBRARIES REPLACE "^(.+)$" "-l:lib\\1.a" OUTPUT_VARIABLE archives)
target_link_libraries(rabbet_cli PRIVATE rabbet_cli_objects rabbet_core ${archives}
                                         $<$<C_COMPILER_ID:GNU>:-l:libgomp.a>)
target_link_options(rabbet_cli PRIVATE LINKER:--as-needed)

# The sanitizers bring their own malloc.
if(NOT RABBET_SANITIZE)
  find_library(JEMALLOC_ARCHIVE libjemalloc_pic.a REQUIRED)
  target_sources(rabbet_cli PRIVATE allocator.c)
  target_link_libraries(rabbet_cli PRIVATE ${JEMALLOC_ARCHIVE})
endif()

add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/rabbet.1 ${PROJECT_BINARY_DIR}/rabbet.bash
  COMMAND rabbet_cli help --man > ${PROJECT_BINARY_DIR}/rabbet.1
  COMMAND rabbet_cli help --bash > ${PROJECT_BINARY_DIR}/rabbet.bash
  DEPENDS rabbet_cli)
add_custom_target(rabbet_manual DEPENDS ${PROJECT_BINARY_DIR}/rabbet.1
                                        ${PROJECT_BINARY_DIR}/rabbet.bash)
