"""Which kinds of server a test runs on."""
import pytest


everywhere = pytest.mark.parametrize("kind", ["mariadb", "mysql", "postgres"])
both_logs = pytest.mark.parametrize("kind", ["mariadb", "postgres"])
binlogs = pytest.mark.parametrize("kind", ["mariadb", "mysql"])
on_mariadb = pytest.mark.parametrize("kind", ["mariadb"])
on_postgres = pytest.mark.parametrize("kind", ["postgres"])
