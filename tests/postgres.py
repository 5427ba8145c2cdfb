"""A real PostgreSQL server for the tests, on a socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
import sqlalchemy


def _programs():
    found = [*map(Path, filter(None, [shutil.which("initdb")])), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    return found[-1].resolve().parent


@contextmanager
def running_server():
    programs, user = _programs(), "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", f"-F -k {folder} -c listen_addresses=''")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def new_database(folder):
    """An engine that commits each statement, on an empty database."""
    url, name = sqlalchemy.make_url(f"postgresql+psycopg://postgres@/postgres?host={folder}"), f"t{uuid4().hex}"
    options = {"isolation_level": "AUTOCOMMIT", "poolclass": sqlalchemy.NullPool}
    execute(sqlalchemy.create_engine(url, **options), f"create database {name}")
    return sqlalchemy.create_engine(url.set(database=name), **options)


def execute(engine, script):
    with engine.connect() as connection:
        connection.exec_driver_sql(script)
