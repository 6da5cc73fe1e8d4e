find_package(Boost 1.81 REQUIRED COMPONENTS json)
snowshed_folder(monitor PUBLIC snowshed_http snowshed_shield snowshed_audit PRIVATE Boost::json)
