# A user's project. It takes Snowshed from the git URL in SNOWSHED_GIT_URL, or else from wherever it is installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(SNOWSHED_GIT_URL)
    include(FetchContent)
    FetchContent_Declare(snowshed GIT_REPOSITORY ${SNOWSHED_GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(snowshed)
else()
    find_package(snowshed 0.1 REQUIRED)
endif()

add_executable(direct main.cpp squares.cpp)
target_link_libraries(direct PRIVATE snowshed::snowshed)

add_library(squares SHARED squares.cpp)
target_link_libraries(squares PRIVATE snowshed::snowshed)
target_link_options(squares PRIVATE LINKER:--no-undefined)
add_executable(through_shared main.cpp)
target_link_libraries(through_shared PRIVATE squares)
