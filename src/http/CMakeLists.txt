snowshed_folder(http PUBLIC snowshed_core snowshed_net)
