"""What passes between a real `wrap` process and its command."""

import os
import signal
import subprocess
import sys

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

COUNTS_SIGNALS = """
import os, signal, sys
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"int\\n"))
os.write(1, b"Enter a value: ")
for line in sys.stdin:
    os.write(1, line.encode())
"""


def test_bytes_and_the_exit_code_pass_untouched(live):
    script = r"head -c 30000000 /dev/zero; printf '\377\r\n\033[1m'; printf oops >&2; sleep 5 &"
    process = live.spawn("wrap", "--", "sh", "-c", script, **PIPES)

    out, err = process.stdout.buffer.read(), process.stderr.read()

    assert process.wait() == 0
    assert out == bytes(30_000_000) + b"\xff\r\n\x1b[1m"
    assert err.startswith("oops\nsg-unblocker: there was no plan and no progress")
    assert live.aws.calls == []


def test_each_signal_reaches_the_command_once(live):
    command = ["wrap", "--", sys.executable, "-c", COUNTS_SIGNALS]
    process = live.spawn(*command, start_new_session=True, **PIPES)
    assert process.stdout.read(15) == "Enter a value: "

    def echoes(word):
        # By now a second copy of the signal would have come.
        subprocess.run(["sleep", "0.5"])
        process.stdin.write(word)
        process.stdin.flush()
        return process.stdout.readline() == word

    assert echoes("yes\n")
    for send in (os.killpg, os.kill):
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "int\n"
        assert echoes("again\n")
    process.terminate()

    assert process.wait() == 128 + signal.SIGTERM
