snowshed_folder(wording PUBLIC snowshed_base)
