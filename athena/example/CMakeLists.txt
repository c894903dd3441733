cmake_minimum_required(VERSION 3.20)
project(logger C)
include(../athena.cmake)

set(BOARD stm32h743-eval CACHE STRING "Or mps2-an500, for QEMU")
add_executable(logger logger.c)
target_compile_options(logger PRIVATE -O2 -Wall)
athena_protect(logger BOARD ${BOARD} REPORT)
