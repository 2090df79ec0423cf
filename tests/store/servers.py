"""A throwaway PostgreSQL server, and a proxy that fails on cue. Both listen on loopback only."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

HOST = "127.0.0.1"
PASSWORD = "s3cr3t-pw"


def find_binaries():
    """The folder that holds initdb and postgres, or None."""
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    found = [Path(on_path).resolve()] if on_path else debian
    return found[0].parent if found and os.name == "posix" else None


def listen():
    return socket.create_server((HOST, 0))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Server:
    def __init__(self, binaries):
        self.binaries = binaries
        self.folder = Path(tempfile.mkdtemp(prefix="opledger-postgres-"))
        self.process = None
        self._names = count(1)
        self._as_user = {}
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            import pwd

            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        with listen() as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        options = "-D data -U owner -A password --pwfile password -E UTF8 --locale C --no-sync"
        try:
            assert self._spawn("initdb", *options.split()).wait() == 0, self._log()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self.folder)

    def _spawn(self, program, *arguments):
        with open(self.folder / "log", "ab") as log:
            command = [self.binaries / program, *arguments]
            return subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, **self._as_user
            )

    def _log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        # A killed process loses its own buffers and not the kernel's, so fsync would add nothing.
        options = f"-D data -h {HOST} -p {self.port} -F -c unix_socket_directories="
        self.process = None

        def is_ready():
            # It will not start until the last process of a killed server is gone.
            if self.process is None or self.process.poll() is not None:
                self.process = self._spawn("postgres", *options.split())
            probe = [self.binaries / "pg_isready", "-q", "-h", HOST, "-p", str(self.port)]
            return subprocess.run([*probe, "-U", "owner", "-d", "postgres"]).returncode == 0

        try:
            wait_until(is_ready)
        except AssertionError:
            raise AssertionError(f"the server did not start:\n{self._log()[-2000:]}") from None

    def kill(self):
        """SIGKILL, for the server and each process that it started."""
        pids = [pid for (pid,) in self.sql("postgres", "SELECT pid FROM pg_stat_activity")]
        self.process.send_signal(signal.SIGSTOP)  # so that it reaps none, and no pid is reused
        for pid in filter(self._is_child, pids):
            os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def _is_child(self, pid):
        with suppress(OSError):
            stat = Path(f"/proc/{pid}/stat").read_text()
            return int(stat.rpartition(")")[2].split()[1]) == self.process.pid
        return False  # without /proc, they exit by themselves on losing their parent

    def url(self, database, user="owner", password=PASSWORD, port=None):
        return f"postgresql://{user}:{password}@{HOST}:{port or self.port}/{database}"

    def new_database(self):
        name = f"ledger{next(self._names)}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return name

    def sql(self, database, statement, user="owner"):
        import psycopg

        with psycopg.connect(self.url(database, user), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return [] if cursor.rownumber is None else cursor.fetchall()


class Proxy:
    """Passes bytes to and from a server. Set `fault` to spoil the next COMMIT.

    "answer": the server gets it, and the client is cut off before the answer.
    "request": the client is cut off, and the server is left waiting in its transaction.
    """

    def __init__(self, server):
        self.fault = None
        self.after_fault = lambda: None
        self.frozen = False
        self.refusing = False
        self.commits = 0
        self._upstream = HOST, server.port
        self._answering = threading.Lock()
        self._listener = listen()
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        _in_background(self._accept)

    def close(self):
        for end in self._sockets:
            _cut(end)
            end.close()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self.refusing:
                client.close()
                continue
            server = socket.create_connection(self._upstream)
            self._sockets += [client, server]
            doomed = threading.Event()
            _in_background(self._requests, client, server, doomed)
            _in_background(self._answers, client, server, doomed)

    def _requests(self, client, server, doomed):
        while data := client.recv(65536):
            if b"COMMIT\0" in data:
                self.commits += 1
                fault, self.fault = self.fault, None
                if fault == "request":
                    with self._answering:
                        self.after_fault()
                        _cut(client)
                    return
                if fault == "answer":
                    doomed.set()
            if not self.frozen:
                server.sendall(data)
        _cut(server)

    def _answers(self, client, server, doomed):
        while data := server.recv(65536):
            if doomed.is_set():
                self.after_fault()
                break
            with self._answering:
                client.sendall(data)
        with self._answering:
            _cut(client)


def _cut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _in_background(job, *arguments):
    def run():
        with suppress(OSError):
            job(*arguments)

    threading.Thread(target=run, daemon=True).start()
