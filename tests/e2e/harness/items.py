"""A table whose queries a test can hold, slow down, break and count, all inside the database."""
import itertools
import json
from contextlib import closing, contextmanager

from .waiting import eventually

# served() returns the name that the query has already read, so a held query answers with an old value.
_FUNCTION = {
    "mysql": """
        CREATE TABLE {table}_visit (began DOUBLE, ended DOUBLE);
        CREATE FUNCTION {table}_served(id INT, name TEXT, delay DOUBLE, broken BOOLEAN) RETURNS TEXT MODIFIES SQL DATA
        BEGIN
            DECLARE began DOUBLE DEFAULT UNIX_TIMESTAMP(SYSDATE(6));
            IF broken THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'out of order'; END IF;
            DO GET_LOCK(CONCAT({lock} + id), 60), RELEASE_LOCK(CONCAT({lock} + id));
            IF delay > 0 THEN
                DO SLEEP(delay);
                INSERT INTO {table}_visit VALUES (began, UNIX_TIMESTAMP(SYSDATE(6)));
            END IF;
            RETURN name;
        END""",
    "postgres": """
        CREATE TABLE {table}_visit (began FLOAT8, ended FLOAT8);
        CREATE FUNCTION {table}_served(id INT, name TEXT, delay FLOAT8, broken BOOLEAN) RETURNS TEXT AS $$
        DECLARE began FLOAT8 = extract(epoch FROM clock_timestamp());
        BEGIN
            IF broken THEN RAISE 'out of order'; END IF;
            PERFORM pg_advisory_xact_lock_shared({lock} + id);
            IF delay > 0 THEN
                PERFORM pg_sleep(delay);
                INSERT INTO {table}_visit VALUES (began, extract(epoch FROM clock_timestamp()));
            END IF;
            RETURN name;
        END $$ LANGUAGE plpgsql""",
}
_LOCK = {"mysql": "SELECT GET_LOCK('{}', 60)", "postgres": "SELECT pg_advisory_lock({})"}


def toml_table(header, **settings):
    return "".join([f"{header}\n", *(f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
                                     for name, value in settings.items() if value is not None)])


class Items:
    """Rows 1 to `count`, named v1, v2 and so on, under the keys item:ID."""

    _numbers = itertools.count(1)

    def __init__(self, server, count=2000):
        self.server = server
        number = next(self._numbers)
        self.table, self._lock = f"item{number}x", number * 1_000_000
        server.sql(f"CREATE TABLE {self.table} (id INT PRIMARY KEY, name TEXT, delay DOUBLE PRECISION, broken BOOLEAN);"
                   f"INSERT INTO {self.table} VALUES "
                   + ",".join(f"({id}, 'v{id}', 0, FALSE)" for id in range(1, count + 1)) + ";"
                   + _FUNCTION[server.scheme].format(table=self.table, lock=self._lock))
        self._mark = f"AS name FROM {self.table}"

    def origin(self, **settings):
        return toml_table("[origin.shop]", **{"url": self.server.url(), "timeout": "20s"} | settings)

    def rule(self, prefix="item", batched=False, **settings):
        query = (f"SELECT id, {self.table}_served(id, name, delay, broken) {self._mark} "
                 f"WHERE id {'IN (:id)' if batched else '= :id'}")
        return toml_table("[[rule]]", **{"key": prefix + ":{id:int}", "origin": "shop", "query": query, "value": "name",
                                         "ttl": "10m"} | settings)

    def update(self, id=None, **columns):
        """Sets `name`, `delay` (seconds for each row read) or `broken`, in one row or in all."""
        changes = ", ".join(f"{name} = %s" for name in columns)
        self.server.sql(f"UPDATE {self.table} SET {changes}" + (f" WHERE id = {id}" if id else ""), [*columns.values()])

    @contextmanager
    def holding(self, id):
        """Queries that find this row wait until the block ends."""
        with closing(self.server.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(_LOCK[self.server.scheme].format(self._lock + id))
            yield

    def queries(self):
        """How many the database has begun."""
        return self.server.queries(self._mark)

    def running(self):
        # Inside a function, MySQL shows the function's statement in place of the query.
        if self.server.scheme == "postgres":
            return self.server.running_queries(self._mark)
        return self.server.sql("SELECT COUNT(*) FROM information_schema.processlist "
                               "WHERE state IN ('User lock', 'User sleep')")[0][0]

    def wait_for_running(self, count=1):
        eventually(lambda: self.running() == count, message=f"not {count} running")

    def visits(self):
        """When each query of a delayed row began and ended, by the database's clock."""
        return sorted(self.server.sql(f"SELECT began, ended FROM {self.table}_visit"))
