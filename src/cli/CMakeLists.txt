find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)

snowshed_folder(cli PUBLIC snowshed_proxy snowshed_http snowshed_origins snowshed_feeds snowshed_drill snowshed_audit
    snowshed_monitor PRIVATE Boost::json PkgConfig::curl PkgConfig::uv tomlplusplus::tomlplusplus)

add_executable(snowshed main.cpp)
snowshed_target(snowshed)
target_compile_definitions(snowshed PRIVATE SNOWSHED_VERSION="${PROJECT_VERSION}")
target_link_libraries(snowshed PRIVATE snowshed_cli CLI11::CLI11)
set_target_properties(snowshed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
