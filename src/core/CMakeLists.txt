snowshed_folder(core PUBLIC snowshed_base PkgConfig::xxhash)
