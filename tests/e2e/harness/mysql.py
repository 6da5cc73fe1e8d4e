"""Oracle's MySQL, which Debian does not package: SNOWSHED_MYSQL_SERVER names one, or micromamba installs one."""
import getpass
import os
import shutil
import subprocess

import pymysql
import pytest

from .databases import Database, MariaDb
from .paths import ROOT


def find_server():
    if program := os.environ.get("SNOWSHED_MYSQL_SERVER"):
        return program
    prefix = ROOT / "build/mysql"
    if not (prefix / "bin/mysqld").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs SNOWSHED_MYSQL_SERVER or micromamba")
        install = subprocess.run(["micromamba", "create", "-yq", "-p", prefix, "-c", "conda-forge", "mysql-server"],
                                 capture_output=True, text=True)
        if install.returncode != 0:
            pytest.skip(f"micromamba could not install MySQL: {install.stderr[-200:]}")
    return prefix / "bin/mysqld"


class MySql(MariaDb):
    def __init__(self, certificates, *arguments):
        program = find_server()
        Database.__init__(self)
        common = [program, "--no-defaults", f"--datadir={self.folder}/data", f"--user={getpass.getuser()}",
                  "--innodb-redo-log-capacity=8M", "--innodb-buffer-pool-size=32M", "--innodb-flush-method=nosync",
                  "--innodb-doublewrite=OFF", "--skip-log-bin", "--performance-schema=OFF",
                  f"--ssl-cert={certificates.certificate}", f"--ssl-key={certificates.key}"]
        self._prepare(*common, "--initialize-insecure")
        self.socket = self.folder / "mysql.sock"
        self.launch([*common, *self._serving(), "--mysqlx=OFF", *arguments])

    def connect(self, database="shop"):
        # Over TCP, PyMySQL would need a further package to sign in.
        return pymysql.connect(unix_socket=str(self.socket), user=self.user, password=self.password, database=database,
                               autocommit=True, charset="utf8mb4",
                               client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS)
