# What `cmake --install`, CPack and pip take from the build.
option(RABBET_BUNDLE "Put ICU and the licences of the system's libraries into the wheel" OFF)
find_package(ICU REQUIRED COMPONENTS i18n)

# The Parquet and ORC module, with Apache Arrow unless that is the system's.
function(install_module folder licences component)
  install(TARGETS rabbet_columnar DESTINATION ${folder} COMPONENT ${component})
  if(RABBET_PYARROW)
    file(GLOB_RECURSE notices ${RABBET_PYARROW}-*.dist-info/*.txt)
    list(FILTER notices INCLUDE REGEX "LICENSE|NOTICE")
    install(FILES ${RABBET_ARROW_LIBRARIES} DESTINATION ${folder} COMPONENT ${component})
    install(FILES ${notices} DESTINATION ${licences}/apache-arrow COMPONENT ${component})
  endif()
endfunction()

# Debian's notices for the libraries that are linked in or taken along.
function(install_copyrights folder component)
  foreach(package ${ARGN})
    file(GLOB copyrights /usr/share/doc/lib${package}*-dev/copyright)
    foreach(copyright ${copyrights})
      file(REAL_PATH ${copyright} copyright)
      install(FILES ${copyright} DESTINATION ${folder} RENAME ${package} COMPONENT ${component})
    endforeach()
  endforeach()
endfunction()

if(SKBUILD)
  include(wheel.cmake)
elseif(NOT RABBET_SANITIZE)
  include(library.cmake)
  include(debian.cmake)
endif()
