# What `cmake --install` puts in place, as the components `library` and `program`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/snowshed)
write_basic_package_version_file(snowshed-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS snowshed_library EXPORT snowshed-targets
    ARCHIVE COMPONENT library
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/snowshed TYPE INCLUDE COMPONENT library)
install(EXPORT snowshed-targets NAMESPACE snowshed:: DESTINATION ${package_folder} COMPONENT library)
install(FILES cmake/snowshed-config.cmake ${PROJECT_BINARY_DIR}/snowshed-config-version.cmake
    DESTINATION ${package_folder} COMPONENT library)
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libsnowshed-dev COMPONENT library)

if(NOT SNOWSHED_DAEMON)
    return()
endif()

add_dependencies(snowshed snowshed_library) # so that building the program is enough before installing
install(TARGETS snowshed RUNTIME COMPONENT program)
install(FILES deploy/snowshed.service DESTINATION lib/systemd/system COMPONENT program)
install(FILES LICENSE RENAME copyright TYPE DOC COMPONENT program)
install(FILES ${SNOWSHED_CHART_JS_LICENCE} RENAME copyright.chart.js TYPE DOC COMPONENT program)
install(FILES CHANGELOG.md TYPE DOC COMPONENT program)
install(DIRECTORY docs deploy TYPE DOC COMPONENT program PATTERN debian EXCLUDE PATTERN Dockerfile* EXCLUDE)

# The program writes its own man page, from its table of commands.
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:snowshed>\" manual COMMAND gzip -9n
    OUTPUT_FILE \"${PROJECT_BINARY_DIR}/snowshed.1.gz\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT program)
install(FILES ${PROJECT_BINARY_DIR}/snowshed.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)

include(cmake/debian.cmake)
