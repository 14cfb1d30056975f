# Builds the CPU kernels, one library per instruction set. Where they cannot be built this
# installs nothing and succeeds: samediff then runs on XLA alone.
cmake_minimum_required(VERSION 3.18)
project(samediff_kernels LANGUAGES NONE)

macro(give_up reason)
  message(WARNING "samediff will run on XLA alone, without its CPU kernels: ${reason}")
  return()
endmacro()

if(WIN32)
  give_up("they are not ported to Windows.")
endif()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  give_up("there is no working C++ compiler.")
endif()
enable_language(CXX)

# The build environment has jaxlib but not jax, so jax.ffi.include_dir() is not available.
find_package(Python COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import jaxlib; print(jaxlib.__path__[0])"
  OUTPUT_VARIABLE jaxlib
  OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS "${jaxlib}/include/xla/ffi/api/ffi.h")
  give_up("jaxlib's FFI headers were not found.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# As one translation unit, XLA's headers are parsed once. So each kernel has its own namespace.
file(GLOB parts CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/*.cc")
list(TRANSFORM parts REPLACE ".+" "#include \"\\0\"\n")
set(sources "${PROJECT_BINARY_DIR}/kernels.cc")
file(WRITE "${sources}" ${parts})
find_package(Threads)

# Only our own code shows whether a compiler can build our own code.
file(WRITE "${PROJECT_BINARY_DIR}/main.cc" "int main() {}\n")
try_compile(
  can_build "${PROJECT_BINARY_DIR}/trial"
  SOURCES ${sources} "${PROJECT_BINARY_DIR}/main.cc"
  CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${jaxlib}/include"
  COMPILE_DEFINITIONS -ffp-contract=fast
  LINK_LIBRARIES ${CMAKE_THREAD_LIBS_INIT}
  OUTPUT_VARIABLE trial_output)
if(NOT can_build)
  # Printed here, because a macro would read the compiler's output as CMake code.
  string(SUBSTRING "${trial_output}" 0 4000 trial_output)
  message(STATUS "${trial_output}")
  give_up("the C++ compiler cannot build them.")
endif()

include(CheckCXXSourceCompiles)

function(add_kernels name)
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES PREFIX "libsamediff_" SUFFIX ".so")
  target_include_directories(${name} SYSTEM PRIVATE "${jaxlib}/include")
  target_compile_options(${name} PRIVATE -O3 -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(${name} PRIVATE ${CMAKE_THREAD_LIBS_INIT})
  install(TARGETS ${name} LIBRARY DESTINATION samediff/kernels)
endfunction()

# Asks the compiler, not the host: the target may be another processor, or two at once on macOS.
function(add_x86_kernels name macro)
  list(JOIN ARGN " " CMAKE_REQUIRED_FLAGS)
  check_cxx_source_compiles("int main() { return __x86_64__ - ${macro}; }" has_${name})
  if(has_${name})
    add_kernels(${name} ${ARGN})
  endif()
endfunction()

# samediff_cpu_runs in handler.cc checks for the same features at run time.
add_kernels(portable)
add_x86_kernels(avx2 __AVX2__ -mavx2 -mfma)
add_x86_kernels(avx512 __AVX512F__ -mavx2 -mfma -mavx512f -mavx512vl -mavx512dq -mavx512bw)
