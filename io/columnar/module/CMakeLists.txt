# Apache Arrow C++ is the system's if that is new enough, or else the one in the pyarrow wheel.
set(oldest_arrow 27)
set(RABBET_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH "A Python with pyarrow")

add_library(rabbet_columnar MODULE module.cpp orc_file.cpp parquet_column.cpp parquet_file.cpp
                                   read.cpp write.cpp ../snappy.c)
set_target_properties(rabbet_columnar PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                 INSTALL_RPATH $ORIGIN)

if(NOT SKBUILD)
  find_package(Parquet CONFIG QUIET)
endif()
if(Parquet_FOUND AND ARROW_ORC AND ARROW_VERSION VERSION_GREATER_EQUAL oldest_arrow)
  target_link_libraries(rabbet_columnar PRIVATE Parquet::parquet_shared)
  set_target_properties(rabbet_columnar PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
else()
  if(SKBUILD)
    set(RABBET_PYTHON ${Python_EXECUTABLE})
  endif()
  execute_process(
    COMMAND ${RABBET_PYTHON} -c
            "import importlib.util as u; print(u.find_spec('pyarrow').submodule_search_locations[0])"
    OUTPUT_VARIABLE pyarrow OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(GLOB arrow_libraries ${pyarrow}/libarrow.so.* ${pyarrow}/libparquet.so.*)
  if(NOT arrow_libraries MATCHES "so\\.([0-9]+)[0-9][0-9]$" OR CMAKE_MATCH_1 LESS oldest_arrow)
    message(FATAL_ERROR "Apache Arrow ${oldest_arrow} or newer is missing. Run scripts/setup, or: "
                        "python3 -m venv .venv && .venv/bin/pip install 'pyarrow>=${oldest_arrow}'")
  endif()
  target_include_directories(rabbet_columnar SYSTEM PRIVATE ${pyarrow}/include)
  target_link_libraries(rabbet_columnar PRIVATE ${arrow_libraries})
  # An installation must not need that environment, so it takes these along.
  set(RABBET_ARROW_LIBRARIES ${arrow_libraries} PARENT_SCOPE)
  set(RABBET_PYARROW ${pyarrow} PARENT_SCOPE)
endif()

# The module is found through the run path of whatever links the core. The older kind of run path
# holds even where a sanitizer or a preloaded library stands between the core and dlopen.
if(NOT RABBET_FUZZ)
  add_dependencies(rabbet_core rabbet_columnar)
endif()
target_link_options(rabbet_core INTERFACE LINKER:--disable-new-dtags)
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR} PARENT_SCOPE)
