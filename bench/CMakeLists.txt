add_executable(bench_load load.cpp)
snowshed_target(bench_load)
target_link_libraries(bench_load PRIVATE snowshed_lab)

add_executable(bench_library library.cpp)
snowshed_target(bench_library)
target_link_libraries(bench_library PRIVATE snowshed_shield snowshed_lab)

add_executable(bench_replay replay.cpp)
snowshed_target(bench_replay)
target_link_libraries(bench_replay PRIVATE snowshed_core)
