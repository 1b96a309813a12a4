"""Runs a command so that neither it nor its user can tell that we read its output."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

STDOUT, STDERR = 1, 2
SIGNALS = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2),
)
PIECE = 65_536
POLL = 0.05
# Something that the command has started may outlive it, and keep its output open.
LINGER, MOST_BUFFERED = 1.0, 2**20
WAIT_FOR_LINE_END = 0.5
# `timeout` signals us first, and then the whole group.
WAIT_FOR_WITNESS = 0.1


class Child:
    """Its input is ours. Its output passes through a pipe, or a terminal if ours goes to one."""

    def __init__(
        self, reader: Callable[[], Callable[[bytes], None]], on_signal: Callable[[], None]
    ) -> None:
        """`reader` makes a function for each stream, which gets a copy of all that it carries."""
        self._reader, self._on_signal = reader, on_signal
        self._signals: SimpleQueue[int] = SimpleQueue()
        self._exited = threading.Event()
        self._stderr = threading.Condition()
        self._mid_line = False

    def run(self, program: Sequence[str]) -> int:
        """Returns the exit code as a shell would. Raises OSError if it cannot be started."""
        # If both go to one place they share a channel, which keeps them in order.
        shared = os.path.sameopenfile(STDOUT, STDERR)
        channels = {own: _channel(own) for own in ((STDERR,) if shared else (STDOUT, STDERR))}
        self._catch_signals({own: ours for own, (ours, _) in channels.items() if os.isatty(own)})
        pumps = [
            threading.Thread(target=self._pump, args=(ours, own), daemon=True)
            for own, (ours, _) in channels.items()
        ]
        for pump in pumps:
            pump.start()
        try:
            try:
                stdout, stderr = (channels.get(it, channels[STDERR])[1] for it in (STDOUT, STDERR))
                # Only what we have inherited is inheritable, such as the pipe of a shell's <(...).
                process = subprocess.Popen(program, stdout=stdout, stderr=stderr, close_fds=False)
            finally:
                for _, theirs in channels.values():
                    os.close(theirs)
            code = self._wait(process)
        finally:
            self._exited.set()
            for pump in pumps:
                pump.join()
        return code if code >= 0 else 128 - code

    @contextmanager
    def between_lines(self) -> Iterator[None]:
        """For writing to stderr without breaking into one of the command's lines."""
        with self._stderr:
            if not self._stderr.wait_for(lambda: not self._mid_line, WAIT_FOR_LINE_END):
                _write(STDERR, b"\n")
                self._mid_line = False
            yield

    def _catch_signals(self, terminals: dict[int, int]) -> None:
        def caught(number: int, _frame: object) -> None:
            self._signals.put(number)
            self._on_signal()

        def resized(_number: int, _frame: object) -> None:
            for own, ours in terminals.items() if not self._exited.is_set() else ():
                with suppress(termios.error):
                    termios.tcsetwinsize(ours, termios.tcgetwinsize(own))

        for number in SIGNALS:
            # One that is ignored, as under nohup, must stay so for the command.
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, caught)
        signal.signal(signal.SIGWINCH, resized)

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        """Passes on the signals that only we have got.

        Ctrl-C goes to our whole process group, so the command has it already, and a second one
        would make Terraform exit without saving its state. But a CI runner that cancels a job may
        signal only us. A handler cannot tell the two apart. So an idle process in our group acts as
        a witness: if the signal has ended it, then the whole group has had that signal.
        """
        while True:
            with _witness() as witness:
                while witness.poll() is None and process.poll() is None:
                    with suppress(Empty):
                        number = self._signals.get(timeout=POLL)
                        time.sleep(WAIT_FOR_WITNESS)
                        if _answers(witness):
                            process.send_signal(number)
            if process.returncode is not None:
                return process.returncode
            # Our own copy of that signal may come after the witness has ended.
            time.sleep(POLL)
            while not self._signals.empty():
                self._signals.get()

    def _pump(self, source: int, destination: int) -> None:
        feed = self._reader()
        for piece in self._pieces(source):
            if destination == STDERR:
                with self._stderr:
                    _write(destination, piece)
                    # Terraform ends its colours after the line's end.
                    self._mid_line = not piece.replace(b"\x1b[0m", b"").endswith(b"\n")
                    self._stderr.notify_all()
            else:
                _write(destination, piece)
            # Whatever we make of its output, the command must never block on writing it.
            with suppress(Exception):
                feed(piece)
        os.close(source)

    def _pieces(self, source: int) -> Iterator[bytes]:
        late, deadline = 0, float("inf")
        while late < MOST_BUFFERED or time.monotonic() < deadline:
            if self._exited.is_set():
                deadline = min(deadline, time.monotonic() + LINGER)
            if not select.select([source], [], [], POLL)[0]:
                if time.monotonic() > deadline:
                    return
                continue
            try:
                piece = os.read(source, PIECE)
            except OSError:  # On Linux, this is how a terminal's output ends.
                return
            if not piece:
                return
            late += len(piece) if self._exited.is_set() else 0
            yield piece


def _channel(own: int) -> tuple[int, int]:
    """Our end, and the command's."""
    if not os.isatty(own):
        return os.pipe()
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(theirs)
    settings[1] &= ~termios.OPOST  # The real terminal translates line ends.
    termios.tcsetattr(theirs, termios.TCSANOW, settings)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(own))
    return ours, theirs


def _witness() -> subprocess.Popen[bytes]:
    """It ends with its input, so it cannot outlive us."""
    echo = [sys.executable, "-ISc", "import os\nwhile os.write(1, os.read(0, 1)): pass"]
    pipe = subprocess.PIPE
    return subprocess.Popen(echo, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def _answers(witness: subprocess.Popen[bytes]) -> bool:
    """A process takes a signal before it runs on, so this holds however busy the machine is."""
    assert witness.stdin and witness.stdout
    with suppress(BrokenPipeError):
        witness.stdin.write(b"?")
    if not (answered := bool(witness.stdout.read(1))):
        witness.wait()
    return answered


def _write(descriptor: int, data: bytes) -> None:
    """If our output is closed, the command's is lost, and it goes on."""
    with suppress(OSError):
        while data:
            try:
                data = data[os.write(descriptor, data) :]
            except BlockingIOError:
                select.select([], [descriptor], [])
