cmake_minimum_required(VERSION 3.22)
project(template-name VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Feedhorn REQUIRED)
feedhorn_add_plugin(stage-template-name SOURCES plugin.cpp)

enable_testing()
add_executable(stage-test test.cpp)
target_link_libraries(stage-test PRIVATE Feedhorn::run)
add_test(NAME template-name COMMAND stage-test)
set_tests_properties(template-name PROPERTIES ENVIRONMENT "FEEDHORN_PLUGIN_PATH=${PROJECT_BINARY_DIR}")
