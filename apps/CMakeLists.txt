find_package(CLI11 2 REQUIRED)

add_executable(feedhorn feedhorn/main.cpp feedhorn/commands.cpp feedhorn/listings.cpp)
target_link_libraries(feedhorn PRIVATE feedhorn-core CLI11::CLI11)

add_executable(feedhorn-manifest manifest/main.cpp)
add_executable(Feedhorn::manifest ALIAS feedhorn-manifest)
target_link_libraries(feedhorn-manifest PRIVATE feedhorn-core)
