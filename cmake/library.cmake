# Makes snowshed::snowshed, the one archive that users link, from the objects of the named folders. It does not link
# the folders' targets, so their include paths and their dependencies' flags never reach a user's compiler.
function(snowshed_library)
    add_library(snowshed_library STATIC)
    add_library(snowshed::snowshed ALIAS snowshed_library)
    foreach(folder ${ARGN})
        target_sources(snowshed_library PRIVATE $<TARGET_OBJECTS:snowshed_${folder}>)
        # Fit for a shared library, and still inlined as in a program.
        set_target_properties(snowshed_${folder} PROPERTIES POSITION_INDEPENDENT_CODE ON)
        target_compile_options(snowshed_${folder} PRIVATE -fno-semantic-interposition)
    endforeach()
    set_target_properties(snowshed_library PROPERTIES
        OUTPUT_NAME snowshed EXPORT_NAME snowshed LINKER_LANGUAGE CXX SYSTEM ON)
    target_compile_features(snowshed_library PUBLIC cxx_std_20)
    target_include_directories(snowshed_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    # snowshed-config.cmake finds these again.
    target_link_libraries(snowshed_library PRIVATE
        Threads::Threads OpenSSL::SSL SQLite::SQLite3 fmt::fmt spdlog::spdlog PkgConfig::uv PkgConfig::xxhash)
endfunction()
