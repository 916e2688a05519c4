"""The main loop of a child process: it makes one object, and calls its methods on request."""

import contextlib
import ctypes
import faulthandler
import gc
import os
import pkgutil
import signal
import sys
import traceback
from collections.abc import Generator

from opconform.conformance.processes.channel import Channel
from opconform.spec.errors import UsageError

_PR_SET_PDEATHSIG = 1


def serve(socket: int, memory: int) -> None:
    faulthandler.enable()
    if sys.platform == "linux":
        # A kernel that hangs would never see its parent's socket close.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # Otherwise each reply of a batch would wake its reader in the writer's place.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.set_inheritable(socket, False)
    channel, served = Channel(socket, memory), None
    reply: tuple[str, object]
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            name, arguments = channel.receive()
            try:
                if served is None:
                    served = pkgutil.resolve_name(name)(*arguments)
                    reply = "done", None
                    gc.freeze()  # what is imported stays, and need not be searched again
                    gc.set_threshold(100_000)
                elif isinstance(returned := getattr(served, name)(*arguments), Generator):
                    for each in returned:
                        channel.send(("done", each))
                    continue
                else:
                    reply = "done", returned
            except UsageError as error:
                reply = "misused", str(error)
            except Exception:
                reply = "failed", traceback.format_exc()
            channel.send(reply)
    os._exit(0)  # frameworks can take seconds to shut down, or crash doing it
