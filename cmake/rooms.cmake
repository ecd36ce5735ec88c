# basalt_room(FOLDER [USES FOLDER...])
#
# Makes the static library basalt_FOLDER (with "-" as "_") from every C file under FOLDER.
function(basalt_room folder)
  cmake_parse_arguments(PARSE_ARGV 1 room "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$|/node_modules/")
  string(REPLACE "-" "_" target basalt_${folder})
  string(REPLACE "-" "_" uses "${room_USES}")
  list(TRANSFORM uses PREPEND basalt_)

  # A room of data files has no C of its own, and a library needs one source.
  set(anchor ${PROJECT_BINARY_DIR}/generated/empty.c)
  file(CONFIGURE OUTPUT ${anchor} CONTENT "typedef int basalt_empty;\n")
  add_library(${target} STATIC ${sources} ${anchor})
  target_link_libraries(${target} PUBLIC ${uses} basalt_libraries)
endfunction()
