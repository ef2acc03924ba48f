# feedhorn_add_plugin(<target> SOURCES <file>... [LIBRARIES <library>...] [FOLDER <dir>])
#
# Builds <target>.so and, beside it, the manifest <target>.plugin.json.
function(feedhorn_add_plugin target)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT ARG_FOLDER)
    set(ARG_FOLDER "${CMAKE_BINARY_DIR}/lib/feedhorn")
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
    LIBRARY_OUTPUT_DIRECTORY "${ARG_FOLDER}"
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden)
  set(manifest "${ARG_FOLDER}/${target}.plugin.json")
  add_custom_command(OUTPUT "${manifest}"
    COMMAND Feedhorn::manifest "$<TARGET_FILE:${target}>" "${manifest}"
    DEPENDS ${target} Feedhorn::manifest
    VERBATIM)
  add_custom_target(${target}-manifest ALL DEPENDS "${manifest}")
endfunction()
