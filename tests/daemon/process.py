"""A real `run` process, and what it logs and serves."""

import json
import signal
import subprocess
import urllib.error
import urllib.request

from tests.support import until


class Running:
    def __init__(self, live, name="daemon"):
        self._name, self._path = name, live.folder / f"{name}.log"
        with self._path.open("w") as log:
            self.process = live.spawn(
                "run", variables={"AWS_SDK_UA_APP_ID": name}, stdout=subprocess.PIPE, stderr=log
            )

    def made(self, call):
        return f"app/{self._name}" in call.user_agent.split()

    @property
    def log(self):
        """Every complete line must be JSON."""
        return [json.loads(line) for line in self._path.read_text().split("\n")[:-1]]

    def events(self, name):
        return [event for event in self.log if event["event"] == name]

    def awaited(self, name, count=1):
        until(lambda: len(self.events(name)) >= count or self.process.poll() is not None)
        assert self.process.poll() is None, self._path.read_text()
        return self.events(name)

    def get(self, path):
        port = self.awaited("listening")[0]["port"]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{port}{path}") as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.communicate(timeout=60)[0] == ""
        assert self.process.returncode == 0
        assert self.log[-1]["event"] == "stopped"
