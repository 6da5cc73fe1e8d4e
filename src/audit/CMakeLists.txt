find_package(Boost 1.81 REQUIRED COMPONENTS json)
snowshed_folder(audit PUBLIC snowshed_redis snowshed_wording PRIVATE Boost::json)
