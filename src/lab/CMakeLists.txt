pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
snowshed_folder(lab PUBLIC snowshed_net snowshed_resp PRIVATE PkgConfig::mariadb PkgConfig::pq)
