find_package(Boost 1.81 REQUIRED COMPONENTS json)
snowshed_folder(drill PUBLIC snowshed_lab snowshed_wording
    PRIVATE snowshed_shield snowshed_journal snowshed_origins snowshed_redis Boost::json)
