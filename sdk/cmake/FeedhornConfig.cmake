# Gives feedhorn_add_plugin and the targets Feedhorn::sdk, Feedhorn::run and Feedhorn::feedhorn.
include("${CMAKE_CURRENT_LIST_DIR}/FeedhornTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FeedhornPlugin.cmake")
