find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_file(SNOWSHED_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED NO_DEFAULT_PATH
    DOC "Chart.js 3, which the dashboard embeds")
find_file(SNOWSHED_CHART_JS_LICENCE copyright PATHS /usr/share/doc/libjs-chart.js REQUIRED NO_DEFAULT_PATH
    DOC "The licence notice of Chart.js")

snowshed_folder(monitor PUBLIC snowshed_http snowshed_shield snowshed_audit PRIVATE Boost::json)

# Adds a file to the table behind assets.hpp.
function(embed path type source)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(SIZE ${source} size)
    file(READ ${source} hex HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes ${hex})
    set(assets "${assets}{\"${path}\", \"${type}; charset=utf-8\", {\"${bytes}\", ${size}}},\n" PARENT_SCOPE)
endfunction()

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
embed(/ text/html ${page}/index.html)
embed(/icon.svg image/svg+xml ${page}/icon.svg)
embed(/dashboard.css text/css ${page}/dashboard.css)
foreach(script dashboard charts figures)
    embed(/${script}.js text/javascript ${page}/${script}.js)
endforeach()
embed(/chart.js text/javascript ${SNOWSHED_CHART_JS})
embed(/chart-licence.txt text/plain ${SNOWSHED_CHART_JS_LICENCE})

configure_file(assets.cpp.in assets.cpp @ONLY)
target_sources(snowshed_monitor PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/assets.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
