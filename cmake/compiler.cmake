# Language, warnings, optimisation and sanitizers, for every target.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${BASALT_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})
# Generated code is a system include, so that neither warnings nor lint look inside it.
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

if(BASALT_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "BASALT_FUZZ needs clang: add -DCMAKE_C_COMPILER=clang")
  endif()
  set(BASALT_SANITIZE address)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

if(BASALT_SANITIZE STREQUAL "address")
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(BASALT_SANITIZE STREQUAL "thread")
  set(sanitize -fsanitize=thread)
elseif(BASALT_SANITIZE)
  message(FATAL_ERROR "BASALT_SANITIZE is '${BASALT_SANITIZE}'; use address or thread")
endif()

if(sanitize)
  add_compile_options(${sanitize} -fno-omit-frame-pointer)
  add_link_options(${sanitize})
elseif(CMAKE_BUILD_TYPE STREQUAL "Release")
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  add_compile_options(-fstack-protector-strong)
  add_link_options(LINKER:-z,relro,-z,now)
endif()
add_link_options(LINKER:--as-needed)

# Paths relative to the source folder let several checkouts share one cache.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
