cmake_minimum_required(VERSION 3.28)
project(ethos_host_backend CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import executorch; print(list(executorch.__path__)[0], end='')"
  OUTPUT_VARIABLE executorch_folder COMMAND_ERROR_IS_FATAL ANY)
find_package(executorch REQUIRED CONFIG GLOBAL PATHS "${executorch_folder}/share/cmake" NO_DEFAULT_PATH)

add_library(ethos_host_backend SHARED host_backend.cpp)
target_compile_features(ethos_host_backend PUBLIC cxx_std_17)
target_compile_definitions(ethos_host_backend PUBLIC C10_USING_CUSTOM_GENERATED_MACROS)
target_include_directories(ethos_host_backend PUBLIC .)
target_link_libraries(ethos_host_backend PUBLIC executorch::runtime)
