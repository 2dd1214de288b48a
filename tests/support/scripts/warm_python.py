"""A Python that has imported transformers already, which takes each new process six seconds.

warm_python.py FD                             forks a worker for each connection to that socket
warm_python.py PATH -m embank.worker FLAGS    stands in for such a worker, and ends with it
"""

import json
import os
import socket
import sys


def stand_in(path, flags):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(path)
    flags = [flag.replace("/proc/self/", f"/proc/{os.getpid()}/") for flag in flags]
    job = json.dumps([flags, dict(os.environ), os.getcwd()])
    socket.send_fds(connection, [job.encode()], [0, 1, 2])
    os.close(1)
    sys.exit(0 if connection.recv(1) == b"" else "the worker has raised an exception")


def become_worker(connection):
    from embank.worker import __main__ as worker

    job, streams, *_ = socket.recv_fds(connection, 1 << 17, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    flags, environment, folder = json.loads(job)
    threads = flags[flags.index("--threads") + 1]
    # With these settings it does not start itself anew.
    os.environ.update(environment, OMP_NUM_THREADS=threads, PYTHONHASHSEED="0")
    os.chdir(folder)
    sys.argv[1:] = flags
    try:
        worker.main()
    except BaseException:
        connection.send(b"!")
        raise


def serve(listener):
    import signal

    import sentence_transformers  # noqa: F401

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                become_worker(connection)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        serve(socket.socket(fileno=int(sys.argv[1])))
    else:
        stand_in(sys.argv[1], sys.argv[4:])
