find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

snowshed_folder(cli PUBLIC snowshed_core snowshed_net PRIVATE PkgConfig::uv tomlplusplus::tomlplusplus)
foreach(folder redis shield origins proxy http drill)
    target_link_libraries(snowshed_cli PUBLIC $<TARGET_NAME_IF_EXISTS:snowshed_${folder}>)
endforeach()

add_executable(snowshed main.cpp)
snowshed_target(snowshed)
target_compile_definitions(snowshed PRIVATE SNOWSHED_VERSION="${PROJECT_VERSION}")
target_compile_options(snowshed PRIVATE -O0) # main.cpp alone: CLI11 is slow to optimise and runs once
target_link_libraries(snowshed PRIVATE snowshed_cli CLI11::CLI11)
set_target_properties(snowshed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(TARGET snowshed_proxy)
    set_source_files_properties(command.cpp PROPERTIES COMPILE_DEFINITIONS SNOWSHED_HAS_PROXY)
endif()
