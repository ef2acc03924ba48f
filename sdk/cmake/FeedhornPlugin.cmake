# feedhorn_add_plugin(<target> SOURCES <file>... [LIBRARIES <library>...] [FOLDER <dir>])
#
# Builds <target>.so and, beside it, the manifest <target>.plugin.json. Without FOLDER they go
# to the current build folder, and are installed to lib/feedhorn.
function(feedhorn_add_plugin target)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LIBRARIES" ${ARGN})
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES)
    message(FATAL_ERROR "Usage: feedhorn_add_plugin(<target> SOURCES <file>... "
                        "[LIBRARIES <library>...] [FOLDER <dir>])")
  endif()
  if(ARG_FOLDER)
    get_filename_component(folder "${ARG_FOLDER}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  elseif(FEEDHORN_PLUGIN_FOLDER)
    # Only Feedhorn's own build sets it.
    set(folder "${FEEDHORN_PLUGIN_FOLDER}")
    set_property(GLOBAL APPEND PROPERTY FEEDHORN_SHIPPED_PLUGINS ${target}-manifest)
  else()
    set(folder "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  add_library(${target} MODULE ${ARG_SOURCES})
  target_link_libraries(${target} PRIVATE Feedhorn::sdk ${ARG_LIBRARIES})
  target_compile_definitions(${target} PRIVATE FEEDHORN_PLUGIN_VERSION="${PROJECT_VERSION}")
  # nodelete: unloading a library whose OpenMP threads still spin crashes the process.
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map"
    "LINKER:--no-undefined" "LINKER:--as-needed" "LINKER:-z,nodelete")
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY "$<1:${folder}>"
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden)
  set(manifest "${folder}/${target}.plugin.json")
  add_custom_command(OUTPUT "${manifest}"
    COMMAND Feedhorn::manifest "$<TARGET_FILE:${target}>" "${manifest}"
    DEPENDS ${target} Feedhorn::manifest
    VERBATIM)
  add_custom_target(${target}-manifest ALL DEPENDS "${manifest}")
  if(NOT ARG_FOLDER)
    # install(TARGETS) would pad the built library's run path with empty entries, and the loader
    # takes those for the current directory.
    install(FILES "$<TARGET_FILE:${target}>" "${manifest}" DESTINATION lib/feedhorn)
  endif()
endfunction()
