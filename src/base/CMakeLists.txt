snowshed_folder(base PUBLIC fmt::fmt tl::expected Boost::headers Threads::Threads PRIVATE spdlog::spdlog)
target_include_directories(snowshed_base PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
