snowshed_folder(journal PUBLIC snowshed_core PRIVATE SQLite::SQLite3)
