"""Keeps a worker process, and turns its crash or its silence into a failed entry."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from datetime import datetime, timezone

from kernlake._messages import CommandError
from kernlake._software import TF32_VARIABLES
from kernlake.measure._entry import Entry, failure, has_time
from kernlake.measure._settings import Settings
from kernlake.measure._tasks import Task

# Importing PyTorch from a network disk can take minutes.
_START_SECONDS = 600
_EXIT_SECONDS = 10
_OUTPUT_BYTES_SHOWN = 3000


class _WorkerLost(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        self._connection, far_end = multiprocessing.Pipe()
        # What modules and the compiler print would tear the progress bar, and matters only after a crash.
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (`stop` closes it)
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-m", "kernlake.measure._worker", str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                env={name: value for name, value in os.environ.items() if name not in TF32_VARIABLES},
                # So Ctrl-C does not reach it, and is not taken for the problem's failure.
                start_new_session=True,
            )

    def ask(self, question: Settings | Task, seconds: int) -> Entry:
        self._output.truncate(0)
        try:
            self._connection.send(question)
            if not self._connection.poll(seconds):
                raise _WorkerLost(f"timed out after {seconds} s{self._last_output()}")
            answer: Entry | CommandError = self._connection.recv()
        except (EOFError, ConnectionError) as error:
            raise _WorkerLost(f"the worker {self._ending()}{self._last_output()}") from error
        if isinstance(answer, CommandError):
            raise answer
        return answer

    def stop(self) -> None:
        # macOS refuses to signal a group whose processes have all ended.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        # The GPU's memory is free only once the process is gone.
        self._process.communicate()
        self._connection.close()
        self._output.close()

    def _ending(self) -> str:
        try:
            code = self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        if code == -signal.SIGKILL:
            return "was killed by signal 9, as when the machine runs out of memory"
        if code < 0:
            return f"was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"exited with code {code}"

    def _last_output(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), _OUTPUT_BYTES_SHOWN, max(0, size - _OUTPUT_BYTES_SHOWN))
        text = tail.decode(errors="replace").strip()
        return f"\nIts last output:\n{text}" if text else ""


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._worker: _Worker | None = None
        self._conditions: Entry = {}

    def conditions(self) -> Entry:
        """What the next entry will be timed under."""
        self._ready_worker()
        return self._conditions

    def time(self, task: Task) -> Entry:
        worker = self._ready_worker()
        try:
            outcome = worker.ask(task, self._settings.timeout)
        except _WorkerLost as lost:
            outcome = failure(str(lost))
        timed_at = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        if not has_time(outcome):
            # Even an exception can leave CUDA unusable for the rest of the process.
            self.close()
        return self._conditions | {"timed_at": timed_at, "module_sha256": task.module_sha256} | outcome

    def close(self) -> None:
        if self._worker is not None:
            self._worker.stop()
            self._worker = None

    def _ready_worker(self) -> _Worker:
        if self._worker is None:
            self._worker = _Worker()
            try:
                found = self._worker.ask(self._settings, _START_SECONDS)
            except _WorkerLost as lost:
                raise CommandError(f"cannot start PyTorch on {self._settings.device}: {lost}") from lost
            protocol = {"precision": self._settings.precision, "warmups": self._settings.warmups}
            self._conditions = found | protocol
        return self._worker
