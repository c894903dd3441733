# Builds ATHENA's plug-in and runtime for a CMake project that includes this file. README.md shows
# how. The settings have the names and defaults of those in athena.mk.
include_guard(GLOBAL)
cmake_minimum_required(VERSION 3.20)

set(MBEDTLS_DIR "" CACHE PATH "The source of Mbed TLS 3.6")
set(ATHENA_HOST_CXX g++ CACHE STRING "The host's compiler, for the plug-in")
set(ATHENA_PLUGIN "" CACHE FILEPATH "A plug-in that is built already")
set(ATHENA_MODE mot CACHE STRING "off, baseline, basic, mot or mst")
set(ATHENA_SMR_SIZE 131072 CACHE STRING "Bytes of plaintext kept on chip")
set(ATHENA_BLOCK_SIZE 256 CACHE STRING "Bytes encrypted together")
set(ATHENA_WAYS 0 CACHE STRING "The mapping region's associativity; 0 is full")
set(ATHENA_CIPHER chacha20 CACHE STRING "chacha20 or aes")
set(ATHENA_MEMO_ENTRIES 20 CACHE STRING "For mot")
set(ATHENA_HOIST 1 CACHE STRING "For mot: 1 or 0")
set(ATHENA_MST_REGIONS 4 CACHE STRING "For mst")
set(ATHENA_DAES 0 CACHE STRING "1 for decoupled AES, which is faster and weaker")
set(ATHENA_DAES_SETS 4 CACHE STRING "Counters whose pads DAES keeps")

# Compiles a library or a program with the plug-in, and links a program with the runtime.
#   athena_protect(<target> [SCRIPT <linker script>] [BOARD <folder in boards/>] [REPORT])
function(athena_protect target)
  cmake_parse_arguments(PARSE_ARGV 1 given "REPORT" "SCRIPT;BOARD" "")
  if(given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "athena_protect: unknown argument ${given_UNPARSED_ARGUMENTS}")
  endif()
  set(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  target_include_directories(${target} PUBLIC "${root}/include")
  _athena_instrument(${target})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    _athena_link(${target} "${given_SCRIPT}" "${given_BOARD}")
  endif()
  if(given_REPORT)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND "${CMAKE_COMMAND}" -E env "ATHENA_NM=${CMAKE_NM}"
        sh "${root}/report.sh" "$<TARGET_FILE:${target}>")
  endif()
endfunction()

function(_athena_instrument target)
  set(flags -fno-ipa-reference-addressable)
  if(NOT ATHENA_MODE STREQUAL "off")
    set(plugin "${ATHENA_PLUGIN}")
    if(NOT plugin)
      set(plugin "${CMAKE_BINARY_DIR}/athena/athena.so")
      _athena_build_plugin("${plugin}")
      add_dependencies(${target} athena_plugin)
    endif()
    set(arguments mode=${ATHENA_MODE} block-size=${ATHENA_BLOCK_SIZE}
      memo-entries=${ATHENA_MEMO_ENTRIES} hoist=${ATHENA_HOIST})
    list(TRANSFORM arguments PREPEND -fplugin-arg-athena-)
    list(APPEND flags "-fplugin=${plugin}" ${arguments})
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")
endfunction()

function(_athena_build_plugin plugin)
  if(TARGET athena_plugin)
    return()
  endif()
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=plugin
    OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT EXISTS "${headers}/include/gcc-plugin.h")
    message(FATAL_ERROR "athena: ${CMAKE_C_COMPILER} has no plug-in headers")
  endif()
  file(GLOB sources "${root}/plugin/*")
  file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/athena")
  add_custom_command(OUTPUT "${plugin}" DEPENDS ${sources} VERBATIM
    COMMAND "${ATHENA_HOST_CXX}" "@${root}/plugin/compile.flags" "${root}/plugin/athena.cc"
      -isystem "${headers}/include" -o "${plugin}")
  add_custom_target(athena_plugin DEPENDS "${plugin}")
endfunction()

# Each program has its own, built for its core. Linker scripts know it as libathena.a.
function(_athena_build_runtime library target board)
  if(NOT EXISTS "${MBEDTLS_DIR}/library/chacha20.c")
    message(FATAL_ERROR "athena: set MBEDTLS_DIR to the source of Mbed TLS 3.6")
  endif()
  file(GLOB sources "${root}/runtime/*/*.c")
  if(board)
    file(GLOB board_sources "${root}/boards/${board}/*.[cS]")
    # As C, so that the project need not enable assembly.
    set(assembly ${board_sources})
    list(FILTER assembly INCLUDE REGEX "[.]S$")
    set_source_files_properties(${assembly} PROPERTIES
      LANGUAGE C COMPILE_OPTIONS -xassembler-with-cpp)
  endif()
  add_library(${library} STATIC ${sources} ${board_sources})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME athena
    ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/athena/${target}")
  target_include_directories(${library} PRIVATE "${root}/include" "${root}/runtime"
    "${root}/runtime/mbedtls" "${MBEDTLS_DIR}" "${MBEDTLS_DIR}/include")
  target_compile_options(${library} PRIVATE
    "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,INCLUDE,^(-m|--?specs=)>"
    "@${root}/runtime/compile.flags" -Wno-pedantic)
  foreach(key MODE SMR_SIZE BLOCK_SIZE WAYS CIPHER MEMO_ENTRIES MST_REGIONS DAES DAES_SETS)
    target_compile_definitions(${library} PRIVATE "ATHENA_${key}=${ATHENA_${key}}")
  endforeach()
endfunction()

function(_athena_link target script board)
  # C would take ON for 0, without a word.
  if(NOT ATHENA_DAES MATCHES "^[01]$")
    message(FATAL_ERROR "athena: ATHENA_DAES must be 0 or 1")
  endif()
  if(board)
    if(NOT EXISTS "${root}/boards/${board}/board.ld")
      message(FATAL_ERROR "athena: ${root}/boards has no board named ${board}")
    endif()
    file(GLOB flags "${root}/boards/${board}/*.flags")
    list(TRANSFORM flags PREPEND @)
    target_link_options(${target} PRIVATE ${flags})
    if(NOT script)
      set(script "${root}/boards/${board}/board.ld")
    endif()
  endif()
  if(script)
    get_filename_component(script "${script}" ABSOLUTE)
    target_link_options(${target} PRIVATE "-T${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
  endif()
  if(NOT ATHENA_MODE STREQUAL "off")
    target_link_options(${target} PRIVATE "@${root}/runtime/libc/wrap.flags")
  endif()
  _athena_build_runtime(${target}_athena ${target} "${board}")
  # CMake cannot put a library last. So all of it goes in, and the linker drops what is unused.
  # The property, unlike target_link_libraries, suits both of that command's signatures.
  target_link_options(${target} PRIVATE -Wl,--gc-sections)
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES
    -Wl,--whole-archive ${target}_athena -Wl,--no-whole-archive -T "${root}/runtime/athena.ld")
endfunction()
