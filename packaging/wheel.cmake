# Everything lies side by side in the Python package.
set_target_properties(rabbet_python rabbet_cli PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS rabbet_python rabbet_cli DESTINATION rabbet COMPONENT python)
install_module(rabbet rabbet/licenses python)

# auditwheel adds the libraries that these need, but cannot see one that is opened at run time.
if(RABBET_BUNDLE)
  string(REGEX MATCH "^[0-9]+" icu ${ICU_VERSION})
  file(REAL_PATH ${ICU_I18N_LIBRARY} icu_library)
  install(FILES ${icu_library} DESTINATION rabbet RENAME libicui18n.so.${icu} COMPONENT python)
  install_copyrights(rabbet/licenses python gcc icu jemalloc lz4 simdjson sqlite3 xxhash yaml zstd)
endif()
