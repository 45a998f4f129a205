cmake_minimum_required(VERSION 3.28)
project(firmware C CXX)

find_program(TORCH_ETHOS_EXECUTABLE torch-ethos REQUIRED)
execute_process(COMMAND "${TORCH_ETHOS_EXECUTABLE}" cmake-dir
  OUTPUT_VARIABLE torch_ethos_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(torch_ethos REQUIRED CONFIG)
find_package(Python REQUIRED COMPONENTS Interpreter)

add_custom_command(
  OUTPUT classifier.pt2 calibration.npz
  COMMAND Python::Interpreter "${PROJECT_SOURCE_DIR}/export_model.py" "${PROJECT_BINARY_DIR}"
  DEPENDS export_model.py VERBATIM)

torch_ethos_add_model(classifier
  MODEL "${PROJECT_BINARY_DIR}/classifier.pt2"
  CALIBRATION "${PROJECT_BINARY_DIR}/calibration.npz"
  TARGET ethos-u55-128
  OPTIONS --io integer --pixels image=0.5:0.25 --sram-limit 64KiB)

add_executable(firmware main.cpp host_npu.cpp)
target_compile_options(firmware PRIVATE -Wall -Wextra)
target_link_libraries(firmware PRIVATE classifier)

# On a board, ExecuTorch's own Ethos-U backend, and the kernels that model.h lists, take the place of the rest.
add_subdirectory("${TORCH_ETHOS_HOST_BACKEND_DIR}" host_backend)
target_link_libraries(firmware PRIVATE ethos_host_backend executorch::kernels_optimized executorch::kernels_quantized)
target_compile_definitions(firmware PRIVATE
  "PYTHON=\"${Python_EXECUTABLE}\"" "MODEL_FOLDER=\"${PROJECT_BINARY_DIR}/classifier\"")
