# feedhorn_add_plugin(<target> SOURCES <file>... [LIBRARIES <library>...] [RECIPES <file>...]
#                     [FOLDER <dir>])
#
# Builds <target>.so and, beside it, the manifest <target>.plugin.json. Without FOLDER they go
# to the current build folder, and are installed to lib/feedhorn. Recipes go to the folder
# `recipes` beside them, where they are found by name.
function(feedhorn_add_plugin target)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LIBRARIES;RECIPES" ${ARGN})
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES)
    message(FATAL_ERROR "Usage: feedhorn_add_plugin(<target> SOURCES <file>... "
                        "[LIBRARIES <library>...] [RECIPES <file>...] [FOLDER <dir>])")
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
  # The SDK's headers are C++20, and cxx_std_20 does not reach CUDA sources.
  if(NOT CMAKE_CUDA_STANDARD GREATER_EQUAL 20)
    set_target_properties(${target} PROPERTIES CUDA_STANDARD 20)
  endif()
  foreach(recipe ${ARG_RECIPES})
    get_filename_component(name "${recipe}" NAME)
    configure_file("${recipe}" "${folder}/recipes/${name}" COPYONLY)
  endforeach()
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
    install(FILES ${ARG_RECIPES} DESTINATION lib/feedhorn/recipes)
  endif()
endfunction()
