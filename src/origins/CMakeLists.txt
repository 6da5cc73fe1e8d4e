find_package(Boost 1.81 REQUIRED COMPONENTS json url)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.84)
pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb>=3.3)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
snowshed_folder(origins PUBLIC snowshed_core snowshed_net
    PRIVATE Boost::json Boost::url OpenSSL::Crypto PkgConfig::curl PkgConfig::mariadb PkgConfig::pq SQLite::SQLite3)
