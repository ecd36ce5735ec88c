# Bundles the explorer in the build folder and compiles it into basalt_web. Without it, assets.c lists no files.

string(COMPARE NOTEQUAL "${CMAKE_BUILD_TYPE}" Debug page_by_default)
option(BASALT_PAGE "Build the explorer page into the server (needs npm)" ${page_by_default})
if(NOT BASALT_PAGE)
  return()
endif()

find_program(NPM npm)
if(NOT NPM)
  message(WARNING "npm was not found, so the server will have no explorer page. Install Node.js 18 or newer to get it.")
  return()
endif()

set(page_source ${CMAKE_CURRENT_LIST_DIR})
set(page_build ${PROJECT_BINARY_DIR}/web)
set(page_modules ${page_build}/node_modules)
set(page_manifests ${page_source}/package.json ${page_source}/package-lock.json ${page_source}/.npmrc)
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS ${page_source}/src/*)
file(MAKE_DIRECTORY ${page_build})

# The licences of the bundled libraries travel with the page.
add_custom_command(
  OUTPUT ${page_build}/licenses.txt
  COMMAND ${CMAKE_COMMAND} -E copy ${page_manifests} .
  COMMAND ${NPM} ci --omit=dev --prefer-offline --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E cat node_modules/preact/LICENSE node_modules/uplot/LICENSE > licenses.txt
  DEPENDS ${page_manifests}
  WORKING_DIRECTORY ${page_build}
  COMMENT "Installing the page's packages (-DBASALT_PAGE=OFF builds without the page)"
  VERBATIM)

add_custom_command(
  OUTPUT ${page_build}/app.js ${page_build}/app.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${page_modules} ${page_modules}/.bin/esbuild
          app=src/main.tsx app=src/styles/main.css --outdir=${page_build}
          --bundle --minify --format=esm --target=es2022 --log-level=warning
  DEPENDS ${page_build}/licenses.txt ${page_source}/tsconfig.json ${page_files}
  WORKING_DIRECTORY ${page_source}
  COMMENT "Bundling the page"
  VERBATIM)

basalt_embed(basalt_web bs_web_html ${page_source}/index.html)
basalt_embed(basalt_web bs_web_icon ${page_source}/icon.svg)
basalt_embed(basalt_web bs_web_script ${page_build}/app.js)
basalt_embed(basalt_web bs_web_styles ${page_build}/app.css)
basalt_embed(basalt_web bs_web_licenses ${page_build}/licenses.txt)
target_compile_definitions(basalt_web PRIVATE BASALT_HAS_PAGE)
