find_package(Boost 1.81 REQUIRED COMPONENTS json url)
find_package(ZLIB REQUIRED)

# With the other tests, the targets run on the libraries as they are built, from a fixed seed.
if(NOT SNOWSHED_FUZZ)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "/libfuzzer\\.cpp$")
    add_executable(properties ${sources})
    snowshed_target(properties)
    set_target_properties(properties PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(properties PRIVATE -O0)
    target_compile_definitions(properties PRIVATE SNOWSHED_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
    target_include_directories(properties PRIVATE ..)
    target_link_libraries(properties PRIVATE snowshed_cli Boost::json ZLIB::ZLIB)
    add_dependencies(test_programs properties)
    foreach(target resp_request resp_reply key_pattern quantity binlog pgoutput)
        add_test(NAME properties_${target} COMMAND properties ${target} 20000)
    endforeach()
    add_test(NAME properties_text COMMAND properties text 100000)
    return()
endif()

pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_library(fuzz_support STATIC input.cpp target.cpp)
snowshed_target(fuzz_support)
target_include_directories(fuzz_support PUBLIC .. ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC fmt::fmt tl::expected Boost::headers)
add_custom_target(fuzzers)

# Makes fuzz_NAME from the target's own files and the named ones of src/, as one unit.
function(snowshed_fuzzer name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OWN;LINK")
    list(TRANSFORM arg_UNPARSED_ARGUMENTS REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
    add_executable(fuzz_${name} libfuzzer.cpp ${name}.cpp ${arg_OWN} ${arg_UNPARSED_ARGUMENTS})
    snowshed_target(fuzz_${name})
    set_target_properties(fuzz_${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${arg_LINK})
    add_dependencies(fuzzers fuzz_${name})
endfunction()

snowshed_fuzzer(resp_request base/text resp/request resp/writer)
snowshed_fuzzer(resp_reply base/text resp/reply resp/writer)
snowshed_fuzzer(key_pattern base/text core/rules/key_pattern)
snowshed_fuzzer(quantity base/text wording/quantity)
snowshed_fuzzer(pgoutput base/text feeds/postgres/pgoutput)
snowshed_fuzzer(binlog base/text base/utf8 feeds/mysql/binlog feeds/mysql/compression feeds/mysql/rows
    feeds/source/mysql_statement
    OWN binlog_events.cpp LINK PkgConfig::zstd ZLIB::ZLIB)
file(GLOB checks CONFIGURE_DEPENDS text/*.cpp)
snowshed_fuzzer(text base/error base/percent base/random base/text base/utf8 cli/settings/environment
    core/rules/key_pattern core/interface/signal feeds/bookmark feeds/source/mysql_statement feeds/queues/messages
    http/form http/request net/endpoint origins/drivers/postgres_cells origins/http/path origins/id_file
    origins/sql/cell origins/sql/query origins/sql/tokens origins/backend/url proxy/upstream/cluster_replies
    proxy/commands/set_form redis/fields redis/topology redis/url resp/commands resp/reply resp/request resp/writer
    shield/hot_list
    OWN ${checks} LINK Boost::json Boost::url OpenSSL::Crypto PkgConfig::pq PkgConfig::uv PkgConfig::xxhash)
