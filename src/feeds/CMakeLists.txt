find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(ZLIB REQUIRED)
pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
snowshed_folder(feeds PUBLIC snowshed_origins snowshed_shield
    PRIVATE Boost::json PkgConfig::mariadb PkgConfig::pq PkgConfig::rdkafka PkgConfig::xxhash PkgConfig::zstd ZLIB::ZLIB)
