snowshed_folder(shield PUBLIC snowshed_core snowshed_redis snowshed_journal)
add_library(snowshed::snowshed ALIAS snowshed_shield)
