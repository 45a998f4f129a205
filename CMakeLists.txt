cmake_minimum_required(VERSION 3.28)
project(torch_ethos CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
add_subdirectory(pipeline/torch_ethos/runtime/host_backend)

cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
add_custom_target(check
  COMMAND "${python_folder}/lit" --succinct --verbose "--param=output=${PROJECT_BINARY_DIR}/lit" "${PROJECT_SOURCE_DIR}/lit_tests"
  COMMENT "Running the lit tests" USES_TERMINAL VERBATIM)
