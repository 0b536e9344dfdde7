cmake_minimum_required(VERSION 3.21)
project(regress_probes LANGUAGES CXX)

option(REGRESS_CUDA "Build the GPU probe with nvcc" OFF)
option(REGRESS_HIP "Build the GPU probe with hipcc" OFF)
set(REGRESS_HIP_ARCH gfx90a CACHE STRING "The AMD GPU to build for")
set(RKNN_SDK "" CACHE PATH "Rockchip's librknn_api folder; builds the NPU probe")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(warnings -Wall -Wextra -Wshadow -Werror)
set(include_dir ${CMAKE_CURRENT_SOURCE_DIR}/include)

add_library(regress_probe INTERFACE)
add_library(regress::probe ALIAS regress_probe)
target_include_directories(regress_probe INTERFACE ${include_dir})
target_compile_features(regress_probe INTERFACE cxx_std_17)

function(add_probe name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE regress::probe)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic;-Wconversion>")
endfunction()

add_probe(cpu_matmul cpu/matmul.cpp)

if(REGRESS_CUDA)
  enable_language(CUDA)
  add_probe(cuda_probe cuda/probe.cu)
  list(JOIN warnings "," host_warnings)
  target_compile_features(cuda_probe PRIVATE cuda_std_17)
  target_compile_options(cuda_probe PRIVATE --Werror=all-warnings -Xcompiler=${host_warnings})
endif()

if(REGRESS_HIP)
  # Through hipcc, since CMake's own HIP language does not find every distribution's ROCm.
  # Without HIP_PLATFORM, hipcc hands over to nvcc where that is installed too.
  find_program(HIPCC hipcc REQUIRED)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/cuda/probe.cu)
  add_custom_command(
    OUTPUT hip_probe
    COMMAND ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${HIPCC} -std=c++17 -O3
            --offload-arch=${REGRESS_HIP_ARCH} ${warnings} -I${include_dir} ${source} -o hip_probe
    DEPENDS ${source} ${include_dir}/regress_probe.h
    VERBATIM)
  add_custom_target(hip ALL DEPENDS hip_probe)
endif()

if(RKNN_SDK)
  find_library(RKNN_RUNTIME rknnrt HINTS ${RKNN_SDK}/aarch64 ${RKNN_SDK} NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  add_probe(rknn_w4_matmul rknn/w4_matmul.cpp)
  target_include_directories(rknn_w4_matmul SYSTEM PRIVATE ${RKNN_SDK}/include)
  target_link_libraries(rknn_w4_matmul PRIVATE ${RKNN_RUNTIME})
endif()
