"""MariaDB and PostgreSQL, tuned to start quickly. Both offer TLS and log every statement, so tests can count them."""
import getpass
import itertools
import os
import re
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg2
import pymysql

from .process import Process, free_port


class Database(Process):
    """The user `app` may do anything. The database `shop` exists; create_database() gives a test its own."""

    user = "app"
    password = "app-secret"
    _numbers = itertools.count(1)

    def __init__(self):
        super().__init__()
        self.port = free_port()

    def url(self, database="shop", port=None):
        """`port` is for a relay's."""
        return f"{self.scheme}://{self.user}:{self.password}@127.0.0.1:{port or self.port}/{database}"

    def sql(self, statement, parameters=None, database="shop"):
        """Runs one statement, or several, on a connection of its own. Returns the last one's rows."""
        with closing(self.connect(database)) as connection, connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            return self._last_rows(cursor)

    def create_database(self):
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def statements(self, containing=""):
        """The first line of every statement that the server has begun to run and that contains this text."""
        found = re.findall(self._logged_statement, self._statement_log(), re.MULTILINE)
        return [statement for statement in found if containing in statement]

    def queries(self, containing):
        return len(self.statements(containing))

    def ready(self):
        try:
            self.connect().close()
        except (pymysql.Error, psycopg2.Error):
            return False
        return True

    def _prepare(self, *command, script=None):
        result = subprocess.run(command, input=script, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


class MariaDb(Database):
    scheme = "mysql"
    _logged_statement = r"\d (?:Query|Execute)\t(.*)$"

    def __init__(self, certificates, *arguments):
        super().__init__()
        common = ["--no-defaults", f"--datadir={self.folder}/data", f"--user={getpass.getuser()}",
                  "--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M", "--innodb-flush-method=nosync",
                  "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync"]
        self._prepare("mariadb-install-db", *common, "--skip-test-db", "--skip-name-resolve")
        self.socket = self.folder / "mariadb.sock"
        self.launch(["/usr/sbin/mariadbd", *common, *self._serving(), f"--ssl-cert={certificates.certificate}",
                     f"--ssl-key={certificates.key}", *arguments])

    def _serving(self):
        (self.folder / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS {self.user} IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO {self.user} WITH GRANT OPTION;\nCREATE DATABASE IF NOT EXISTS shop;\n")
        return ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.socket}",
                f"--init-file={self.folder}/init.sql", "--skip-name-resolve", "--character-set-server=utf8mb4",
                "--max-connections=500", "--general-log", f"--general-log-file={self.folder}/statements.log"]

    def connect(self, database="shop"):
        return pymysql.connect(host="127.0.0.1", port=self.port, user=self.user, password=self.password,
                               database=database, autocommit=True, charset="utf8mb4",
                               client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS)

    def running_queries(self, containing):
        return self.sql("SELECT COUNT(*) FROM information_schema.processlist "
                        "WHERE id != CONNECTION_ID() AND INSTR(info, UNHEX(%s))", [containing.encode().hex()])[0][0]

    def _statement_log(self):
        return (self.folder / "statements.log").read_text(errors="replace")

    @staticmethod
    def _last_rows(cursor):
        rows = cursor.fetchall()
        while cursor.nextset():
            rows = cursor.fetchall()
        return list(rows)


class Postgres(Database):
    scheme = "postgres"
    _logged_statement = r"LOG:  (?:statement|execute [^:]*): (.*)$"

    def __init__(self, certificates, *arguments):
        super().__init__()
        programs = Path(os.environ.get("SNOWSHED_POSTGRES_PROGRAMS") or
                        max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name)))
        files = [shutil.copy(path, self.folder) for path in (certificates.certificate, certificates.key)]
        as_owner = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            as_owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=keep"]
            for path in [self.folder, *files]:
                shutil.chown(path, "postgres")
        data = self.folder / "data"
        self._prepare(*as_owner, programs / "initdb", "-D", data, "-U", self.user, "--no-sync", "--encoding=UTF8",
                      "--locale=C", "--auth=scram-sha-256", "--pwfile", self._password_file())
        self._prepare(*as_owner, programs / "postgres", "--single", "-F", "-D", data, "postgres",
                      script="CREATE DATABASE shop")
        self.launch([
            *as_owner, programs / "postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", self.port, "-k", self.folder,
            "--shared_buffers=16MB", "--max_connections=200", "--log_statement=all", "--ssl=on",
            "--dynamic_shared_memory_type=mmap", f"--ssl_cert_file={files[0]}", f"--ssl_key_file={files[1]}",
            *arguments])

    def connect(self, database="shop"):
        connection = psycopg2.connect(self.url(database), sslmode="disable")
        connection.autocommit = True
        return connection

    def running_queries(self, containing):
        return self.sql("SELECT count(*) FROM pg_stat_activity WHERE pid != pg_backend_pid() AND state = 'active' AND "
                        "strpos(query, convert_from(decode(%s, 'hex'), 'UTF8')) > 0", [containing.encode().hex()])[0][0]

    def stop(self, number=signal.SIGINT):
        return super().stop(number)

    def kill(self):
        """An immediate shutdown, which is a crash to its clients. SIGKILL would leave shared memory behind."""
        if self.running:
            self.stop(signal.SIGQUIT)

    def _password_file(self):
        path = self.folder / "password"
        path.write_text(self.password)
        path.chmod(0o644)
        return path

    def _statement_log(self):
        return self.log()

    @staticmethod
    def _last_rows(cursor):
        return cursor.fetchall() if cursor.description else []
