"""An object that lives in another process, with the timeout held by this one."""

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any

from opconform.conformance.processes.channel import Channel, anonymous_file
from opconform.spec.errors import UsageError

_START = """
import sys
socket, memory, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from opconform.conformance.processes.serving import serve
serve(int(socket), int(memory))
"""
LAST_WORDS = 12  # lines
LONGEST_LOG = 2**22  # bytes
_OUR_FRAME = re.compile(r'File ".*/(backends/runner|processes/serving)\.py"|^Extension modules')


class Lost(Exception):
    """The child died, or was killed for taking too long. The message completes "The process"."""

    def __init__(self, how: str, *, hung: bool) -> None:
        super().__init__(how)
        self.hung = hung


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


class Child:
    """Starts a process. Its first call names a class, as MODULE:ATTR; later ones name methods."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        ours, theirs = socket.socketpair()
        memory, self._log = anonymous_file(), anonymous_file()
        with theirs:
            descriptors = (theirs.fileno(), memory)
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, *map(str, descriptors), *sys.path],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        self._readable = select.poll()
        self._readable.register(ours, select.POLLIN)
        self._channel = Channel(ours.detach(), memory)
        self._closed = False

    def call(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        self.request(name, *arguments)
        return self.reply(timeout)

    def request(self, name: str, *arguments: object) -> None:
        """Starts a call. It has one `reply`; or, if it is a generator, one for each item."""
        self._clear_log()
        with contextlib.suppress(ConnectionError):  # `reply` will find it dead
            self._channel.send((name, arguments))

    def reply(self, timeout: float | None = None) -> Any:
        try:
            if not self._replies_within(timeout):
                raise self._lost(timeout)
            status, reply = self._channel.receive()
        except (EOFError, ConnectionError):
            raise self._lost(None) from None
        if status == "misused":
            raise UsageError(reply)
        if status == "failed":
            raise RuntimeError(f"A child process of opconform failed:\n{reply}")
        return reply

    def _clear_log(self) -> None:
        if os.lseek(self._log, 0, os.SEEK_CUR):
            os.ftruncate(self._log, 0)
            os.lseek(self._log, 0, os.SEEK_SET)

    def _replies_within(self, timeout: float | None) -> bool:
        started = time.monotonic()
        while not self._readable.poll(200):
            if self._process.poll() is not None:
                raise EOFError  # something that it forked still holds the socket
            if timeout is not None and time.monotonic() - started > timeout:
                return False
            if os.fstat(self._log).st_size > LONGEST_LOG:
                self._clear_log()  # it is in memory, and a kernel may print in an endless loop
        return True

    def _lost(self, waited: float | None) -> Lost:
        if waited is not None:
            self._process.send_signal(signal.SIGABRT)  # so that it prints where it is stuck
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self.kill()
        code = self._process.wait()
        if waited is not None:
            how = f"hung: no result after {waited:.3g} s."
        elif code < 0:
            how = f"was killed by {_signal_name(-code)} ({signal.strsignal(-code)})."
        else:
            how = f"exited with status {code}."
        how = "\n".join([how, *self._last_words()])
        self.close()
        return Lost(how, hung=waited is not None)

    def _last_words(self) -> list[str]:
        """The end of its output, up to where the stack enters our own serving code."""
        size = os.fstat(self._log).st_size
        text = os.pread(self._log, 2**14, max(size - 2**14, 0)).decode(errors="replace")
        lines = []
        for line in text.splitlines():
            if _OUR_FRAME.search(line):
                break
            if line.strip() and not line.startswith(("Fatal Python error", "Current thread")):
                lines.append(f"| {line.strip()[:200]}")
        return lines[-LAST_WORDS:]

    def kill(self) -> None:
        """Ends the process and all that it started. Any thread may call this."""
        if not self._closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        if not self._closed:
            self.kill()
            self._closed = True
            self._process.wait()
            self._channel.close()
            os.close(self._log)
