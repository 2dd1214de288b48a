"""Records how embank's programs start and end, and which signals are sent, for support.crashes.

This folder is on PYTHONPATH during the tests, so the Python scripts that they run record too.
Python 3.7 must be able to run it.
"""

import json
import os
import re
import subprocess

VARIABLE = "TEST_PROCESS_JOURNAL"
_PROGRAMS = ("embank", "embank-worker", "embank-on-faulty-disk")


def record(event, pid, *details):
    if os.environ.get(VARIABLE):
        with open(os.environ[VARIABLE], "a") as journal:
            journal.write(json.dumps([event, pid, *details]) + "\n")


def record_output(text):
    """Keeps what a daemon says of workers that ended badly (server/workers/worker_process.cc)."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    for line in re.finditer(r"[\d: -]{20}warning: worker (\d+) (.*)", text or ""):
        record("worker failed", int(line[1]), line[2].strip(), line[0])


def record_log(path):
    try:
        with open(path or "", "rb") as log:
            record_output(log.read())
    except OSError:
        pass  # It has none, or the test has removed it.


def start_time(pid):
    """Tells a process from a later one with the same id. None if it has exited."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    # The first thread is a zombie while the others still exit.
    has_exited = not fields or (fields[0] == b"Z" and int(fields[17]) <= 1)
    return None if has_exited else int(fields[19])


def _find_log(command, stderr, folder):
    for argument in command:
        if argument.startswith("--log-file="):
            return os.path.abspath(os.path.join(folder or "", argument.partition("=")[2]))
    name = getattr(stderr, "name", None)
    return os.path.abspath(name) if isinstance(name, (str, os.PathLike)) else None


def _after(owner, name):
    """Has the decorated function see the result and the arguments of each call of a method."""
    original = getattr(owner, name)

    def decorate(observe):
        def method(*arguments, **options):
            result = original(*arguments, **options)
            observe(result, *arguments, **options)
            return result

        setattr(owner, name, method)
        return observe

    return decorate


@_after(subprocess.Popen, "__init__")
def _record_start(_, process, *arguments, stderr=None, cwd=None, **options):
    given = process.args
    is_one = isinstance(given, (str, bytes, os.PathLike))
    command = [os.fsdecode(each) for each in ([given] if is_one else given)]
    if any(os.path.basename(each) in _PROGRAMS for each in command):
        process.journal_log = _find_log(command, stderr, cwd)
        record("started", process.pid, command, process.journal_log, start_time(process.pid))


@_after(subprocess.Popen, "poll")
@_after(subprocess.Popen, "wait")
def _record_end(status, process, timeout=None):
    if status is not None and "journal_log" in vars(process):
        record_log(vars(process).pop("journal_log", None))
        record("ended", process.pid, status)


@_after(subprocess.Popen, "communicate")
def _record_errors(outputs, *arguments, **options):
    record_output(outputs[1])


def _recording(send):
    def record_and_send(pid, number):
        record("signalled", pid, int(number))
        send(pid, number)

    return record_and_send


os.kill, os.killpg = _recording(os.kill), _recording(os.killpg)
