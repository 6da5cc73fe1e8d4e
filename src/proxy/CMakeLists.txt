snowshed_folder(proxy PUBLIC snowshed_shield)
