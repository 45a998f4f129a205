# find_package(torch_ethos CONFIG) reads this file. `torch-ethos cmake-dir` prints its folder.
cmake_policy(VERSION 3.20...3.28)

find_program(TORCH_ETHOS_EXECUTABLE torch-ethos REQUIRED NO_CMAKE_FIND_ROOT_PATH)
get_filename_component(TORCH_ETHOS_HOST_BACKEND_DIR "${CMAKE_CURRENT_LIST_DIR}/../../runtime/host_backend" ABSOLUTE)

# torch_ethos_add_model(<name> MODEL <.pt2> CALIBRATION <file or folder> TARGET <NPU>
#                       [VELA_CONFIG <.ini>] [OPTIONS <flags of torch-ethos compile>...] [DEPENDS <files>...])
#
# Compiles the model during the build into <current binary folder>/<name>, and makes its C files the static library
# <name>. Whatever links it can include "model.h".
function(torch_ethos_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;CALIBRATION;TARGET;VELA_CONFIG" "OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "torch_ethos_add_model(${name}) does not know these arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  foreach(key MODEL CALIBRATION TARGET)
    if(NOT arg_${key})
      message(FATAL_ERROR "torch_ethos_add_model(${name}) needs ${key}")
    endif()
  endforeach()

  cmake_path(ABSOLUTE_PATH arg_MODEL)
  cmake_path(ABSOLUTE_PATH arg_CALIBRATION)
  set(samples "${arg_CALIBRATION}")
  if(IS_DIRECTORY "${arg_CALIBRATION}")
    file(GLOB_RECURSE samples CONFIGURE_DEPENDS "${arg_CALIBRATION}/*")
    list(APPEND samples "${arg_CALIBRATION}") # it changes when a sample is removed
  endif()
  if(arg_VELA_CONFIG)
    cmake_path(ABSOLUTE_PATH arg_VELA_CONFIG)
    list(APPEND arg_OPTIONS --vela-config "${arg_VELA_CONFIG}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(sources "${folder}/model.c" "${folder}/model_self_test.c")
  add_custom_command(
    OUTPUT ${sources} "${folder}/model.h" "${folder}/model.pte"
    COMMAND "${TORCH_ETHOS_EXECUTABLE}" compile "${arg_MODEL}" --calibration "${arg_CALIBRATION}"
            --target "${arg_TARGET}" -o "${folder}" ${arg_OPTIONS}
    DEPENDS "${TORCH_ETHOS_EXECUTABLE}" "${arg_MODEL}" ${samples} ${arg_VELA_CONFIG} ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name} for ${arg_TARGET}"
    VERBATIM)
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "${folder}")
endfunction()
