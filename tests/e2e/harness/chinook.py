"""The Chinook sample database, in each dialect."""
import re
import sqlite3
from contextlib import closing

from .paths import shared_data


def load_into_server(server):
    """Returns the name of a new database that holds it."""
    name = {"mysql": "MySql", "postgres": "PostgreSql"}[server.scheme]
    script = shared_data(f"chinook/Chinook_{name}.sql").read_text(encoding="utf-8-sig")
    database = server.create_database()
    server.sql(re.split(r"^(?:USE|\\c) .*$", script, flags=re.MULTILINE)[1].strip(), database=database)
    return database


def load_into_file(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(shared_data("chinook/Chinook_Sqlite.sql").read_text(encoding="utf-8-sig"))
