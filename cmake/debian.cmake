# `cpack` makes two Debian packages, so that a server needs no headers and a developer no daemon.

# Only the package puts settings in /etc, because dpkg will not overwrite them once they are edited.
install(FILES deploy/snowshed.toml DESTINATION /etc/snowshed COMPONENT settings EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Snowshed project")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program settings library)
set(CPACK_COMPONENT_PROGRAM_GROUP daemon)
set(CPACK_COMPONENT_SETTINGS_GROUP daemon)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME snowshed)
set(CPACK_DEBIAN_DAEMON_PACKAGE_SECTION database)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION
    "The daemon, which speaks the Redis protocol and HTTP, and its commands.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "adduser, ca-certificates, procps")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS "redis-server, mariadb-server")
set(CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)
set(CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libsnowshed-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The static C++20 library, its headers and its CMake package.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "libfmt-dev, libspdlog-dev, libsqlite3-dev, libssl-dev, libuv1-dev, libxxhash-dev, pkgconf")

include(CPack)
