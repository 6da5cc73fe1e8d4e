snowshed_folder(resp PUBLIC snowshed_base)
