snowshed_folder(net PUBLIC snowshed_base PRIVATE PkgConfig::uv OpenSSL::SSL)
