# The settings that every target of the project shares.
function(snowshed_target target)
    target_compile_features(${target} PUBLIC cxx_std_20)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
        -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
    # The presets compile ten files as one, where g++ takes each for a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    if(SNOWSHED_WERROR)
        target_compile_options(${target} PRIVATE -Werror)
    endif()
endfunction()

# Makes the library snowshed_NAME from the current folder. Further arguments go to target_link_libraries.
function(snowshed_folder name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(snowshed_${name} STATIC ${sources})
    snowshed_target(snowshed_${name})
    target_link_libraries(snowshed_${name} ${ARGN})
endfunction()
