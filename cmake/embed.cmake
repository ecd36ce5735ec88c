# basalt_embed(TARGET SYMBOL FILE)
#
# Compiles FILE (absolute, or relative to the root; it may be generated) into TARGET as
#   const unsigned char SYMBOL[];  followed by a NUL that the size does not count
#   const size_t SYMBOL_size;
function(basalt_embed target symbol file)
  cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(output ${PROJECT_BINARY_DIR}/generated/embed/${symbol}.c)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_file.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${output} -DSYMBOL=${symbol} -P ${script}
    DEPENDS ${file} ${script}
    COMMENT "Embedding ${symbol}"
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
