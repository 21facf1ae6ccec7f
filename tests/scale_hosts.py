"""Two test hosts, joined by one cable and with no route out. Each has a /mnt of its own."""

import contextlib
import os
import subprocess
import sys

import pytest
from scale_processes import PATIENCE, family, started

NODE = """
import sys
from marl.rllib import ray_start

address, gpus, *head = sys.argv[1:]
print(ray_start.start_node(1, *head, address=address, gpus=int(gpus)).gcs_address, flush=True)
sys.stdin.read()
"""
# As on Debian, a host's own name stands for loopback. No name server is asked.
BOOT = """
set -e
mount -t tmpfs none /mnt
hostname "$0"
echo "127.0.0.1 localhost $0" > /mnt/hosts
printf 'passwd: files\\ngroup: files\\nhosts: files\\n' > /mnt/nsswitch.conf
mount --bind /mnt/hosts /etc/hosts
mount --bind /mnt/nsswitch.conf /etc/nsswitch.conf
exec "$@"
"""
APART = ["unshare", "--pid", "--uts", "--mount-proc", "--fork", "--kill-child"]


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


class Host:
    def __init__(self, name, address):
        self.name, self.address, self.space = name, address, f"marl-{os.getpid()}-{name}"
        self.environment = os.environ | {"RAY_TMPDIR": "/mnt"}

    @contextlib.contextmanager
    def node(self, gpus, *head):
        """Its Ray node, which gives the cluster's address. All its processes end with that."""
        boot = ["ip", "netns", "exec", self.space, *APART, "sh", "-c", BOOT, self.name]
        node = [sys.executable, "-c", NODE, self.address, gpus, *head]
        with started(*boot, *node, env=self.environment) as self._process:
            line = self._process.stdout.readline()
            assert line, self._process.communicate()
            yield line.strip()

    def start(self, *command):
        enter = ["nsenter", "--target", family(self._process.pid)[0].pid, "-m", "-n", "-p", "-u"]
        return started(*enter, f"--wd={os.getcwd()}", *command, env=self.environment)

    def run(self, *command):
        with self.start(*command) as process:
            out, err = process.communicate(timeout=PATIENCE)
        return process.returncode, out, err

    def cable(self, state):
        ip("-n", self.space, "link", "set", "cable", state)

    def freeze(self):
        for process in family(self._process.pid):
            process.suspend()


@contextlib.contextmanager
def two_hosts():
    hosts = Host("near", "192.0.2.1"), Host("far", "192.0.2.2")
    with contextlib.ExitStack() as stack:
        try:
            for host in hosts:
                ip("netns", "add", host.space)
                stack.callback(ip, "netns", "delete", host.space)
            ip("netns", "exec", host.space, *APART, "true")
            ends = [["name", "cable", "netns", host.space] for host in hosts]
            ip("link", "add", *ends[0], "type", "veth", "peer", *ends[1])
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("Network namespaces cannot be made here.")
        for host in hosts:
            ip("-n", host.space, "address", "add", f"{host.address}/24", "dev", "cable")
            ip("-n", host.space, "link", "set", "lo", "up")
            host.cable("up")
        yield hosts
