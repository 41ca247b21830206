"""The process that runs the modules.

It receives the settings, and answers with the device's conditions or with a `CommandError`. Then it answers
each task with an entry. The supervisor ends it.
"""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from kernlake._messages import CommandError
from kernlake._software import import_torch
from kernlake.measure._entry import failure
from kernlake.measure._settings import Settings
from kernlake.measure._tasks import Task


def _serve(connection: "Connection[object, Settings | Task]") -> None:
    settings = connection.recv()
    assert isinstance(settings, Settings)
    try:
        # First, so that a missing PyTorch gets a plain message.
        import_torch()
        from kernlake.measure._devices import open_device
        from kernlake.measure._protocol import time_task

        device = open_device(settings.device, settings.precision)
    except CommandError as error:
        connection.send(error)
        return
    connection.send(device.conditions())
    while True:
        task = connection.recv()
        assert isinstance(task, Task)
        try:
            entry = time_task(task, device, settings)
        except Exception as error:
            entry = failure(_explain(error, task))
        connection.send(entry)


def _explain(error: Exception, task: Task) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(task.path)]
    place = f"line {lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {error}".strip()


def _die_with_supervisor() -> None:
    """Standard input closes when the supervisor is killed. A hung module must not keep the GPU after that."""
    while os.read(0, 1):
        pass
    # The group has the compiler's processes too.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    _serve(Connection(int(sys.argv[1])))
