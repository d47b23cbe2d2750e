"""Test hosts: each has its own network with no route out, its own /tmp and its own processes."""

import os
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import psutil

from tests.sweeping import PROJECT

HOME = Path("/tmp/home")
DEADLINE_SECONDS = 600
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]


def wait_until(condition, what, *running):
    """Fails at once if one of the `running` commands ends first."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (found := condition()):
        for command in running:
            assert not command.ended or condition(), f"ended before {what}:\n{command.output}"
        outputs = "\n".join(command.output for command in running)
        assert time.monotonic() < deadline, f"gave up waiting until {what}:\n{outputs}"
        time.sleep(0.1)
    return found


class Command:
    def __init__(self, process, log):
        self._process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    @property
    def ended(self):
        return self._process.poll() is not None

    @property
    def process(self):
        """The command itself, which nsenter waits for."""
        return wait_until(psutil.Process(self._process.pid).children, "it starts", self)[0]

    def press_ctrl_c(self):
        os.killpg(os.getpgid(self.process.pid), signal.SIGINT)

    def wait(self, status=0):
        found = self._process.wait(DEADLINE_SECONDS)
        assert status in (None, found), f"exit status {found}:\n{self.output}"
        return self.output


class Host:
    def __init__(self, folder, name, shared):
        """`shared` are the only folders under /tmp that it has in common with other hosts."""
        self.name, self._folder, self._numbers = name, folder, count()
        self.home = folder / "tmp" / HOME.name
        self.home.mkdir(parents=True)
        self._unshare = subprocess.Popen(
            [*UNSHARE, "sh", "-c", "echo; while :; do sleep 1000; done"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        with self._unshare.stdout as ready:
            ready.readline()
        (self._init,) = psutil.Process(self._unshare.pid).children()
        self._namespace = Path(f"/proc/{self._init.pid}/ns/pid").readlink()

        inherited = {key: os.environ[key] for key in os.environ if key.startswith("OPENBLAS_")}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment = inherited | {"PATH": path, "HOME": str(HOME), "LANG": "C.UTF-8"}
        self.environment["AWS_EC2_METADATA_DISABLED"] = "true"
        self.environment["RAY_worker_niceness"] = "0"  # or they starve on a busy machine
        needed = {p: p for p in (PROJECT, Path(sys.prefix)) if p.is_relative_to("/tmp")}
        for inside, outside in (needed | shared).items():
            target = folder / inside.relative_to("/")
            target.mkdir(parents=True, exist_ok=True)
            self.run("mount", "--bind", outside, target, cwd="/")
        self.run("mount", "--rbind", folder / "tmp", "/tmp", cwd="/")
        self.run("sh", "-c", f"hostname {name} && ip link set lo up && ip link add lan type bridge")
        self.write("/tmp/hosts", "127.0.0.1 localhost\n")
        self.run("mount", "--bind", "/tmp/hosts", "/etc/hosts")

    def start(self, *command, cwd=HOME, **environment):
        log = self._folder / f"{next(self._numbers)}-{Path(command[0]).name}.log"
        enter = ["nsenter", f"--target={self._init.pid}", "--net", "--mount", "--uts", "--pid"]
        # A job that a shell put in the background, as CI may, would pass on an ignored SIGINT.
        enter += ["setsid", "env", "--default-signal=INT", f"--chdir={cwd}"]
        with log.open("w") as file:
            process = subprocess.Popen(
                [*enter, *map(str, command)],
                env=self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        return Command(process, log)

    def run(self, *command, status=0, **options):
        return self.start(*command, **options).wait(status)

    def path(self, inside):
        """Where a test finds one of this host's files."""
        return Path(f"/proc/{self._init.pid}/root", (HOME / inside).relative_to("/"))

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def set_address(self, address):
        """Its name then resolves to it, so Ray would prefer it to loopback."""
        self.address = address
        self.write("/tmp/hosts", f"127.0.0.1 localhost\n{address} {self.name}\n")
        self.run("sh", "-c", f"ip address add {address}/24 dev lan && ip link set lan up")

    def plug_into(self, other):
        ends = [f"{self.name} netns {other._init.pid}", f"uplink netns {self._init.pid}"]
        subprocess.run(f"ip link add {ends[0]} type veth peer name {ends[1]}".split(), check=True)
        other.run("ip", "link", "set", self.name, "master", "lan", "up")
        self.run("ip", "link", "set", "uplink", "master", "lan", "up")

    def listening(self):
        """The address and port of every TCP server."""
        lines = self.run("ss", "--listening", "--tcp", "--numeric", "--no-header").splitlines()
        return {tuple(line.split()[3].rsplit(":", 1)) for line in lines}

    def processes(self):
        """Those that commands have started, by their id on this host."""
        found = {}
        for process in psutil.process_iter():
            try:
                if Path(f"/proc/{process.pid}/ns/pid").readlink() != self._namespace:
                    continue
                status = Path(f"/proc/{process.pid}/status").read_text()
                if process != self._init and process.cmdline() not in ([], ["sleep", "1000"]):
                    found[int(status.split("NSpid:")[1].splitlines()[0].split()[-1])] = process
            except (OSError, psutil.Error):  # it has just ended
                continue
        return found

    def wait_until_idle(self):
        wait_until(lambda: not self.processes(), f"no process is left on {self.name}")

    def power_off(self):
        if self._unshare.poll() is None:
            self._init.kill()
            self._unshare.wait()
