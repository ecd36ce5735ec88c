# basalt_generate_protobuf(TARGET)
#
# Compiles proto/**/NAME.proto into TARGET. C includes "proto/NAME.pb-c.h", and one .proto file
# imports another by its path from the root: import "proto/NAME.proto".
function(basalt_generate_protobuf target)
  find_program(PROTOC_C protoc-c REQUIRED)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} proto/*.proto)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  foreach(schema IN LISTS schemas)
    string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${generated}/${schema})
    add_custom_command(
      OUTPUT ${stem}.c ${stem}.h
      COMMAND ${PROTOC_C} --proto_path=. --c_out=${generated} ${schema}
      DEPENDS ${schemas}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      COMMENT "Generating C for ${schema}"
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.c ${stem}.h)
    set_source_files_properties(${stem}.c PROPERTIES COMPILE_OPTIONS -w)
  endforeach()
endfunction()
