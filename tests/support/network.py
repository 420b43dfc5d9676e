"""Hosts on one machine: network namespaces that each reach a hub, and nothing else."""

import subprocess
import uuid

HUB_ADDRESS = "10.77.0.1"


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


class Star:
    """A host is the words to put before a command, so that it runs there. The machine's own network is not touched."""

    def __init__(self):
        self._names = []
        self.hub = self._add()
        subprocess.run([*self.hub, "sh", "-c", "echo 0 > /proc/sys/net/ipv4/ip_forward"], check=True)

    def leaf(self):
        """A new host, and its address."""
        host = self._add()
        hub, name, n = self._names[0], self._names[-1], len(self._names)
        address = f"10.77.0.{n}"
        ip("-n", hub, "link", "add", f"to{n}", "type", "veth", "peer", "name", "eth0", "netns", name)
        ends = ((hub, f"to{n}", HUB_ADDRESS, address), (name, "eth0", address, HUB_ADDRESS))
        for namespace, device, here, there in ends:
            ip("-n", namespace, "address", "add", here, "peer", there, "dev", device)
            ip("-n", namespace, "link", "set", device, "up")
        return host, address

    def close(self):
        for name in self._names:
            ip("netns", "delete", name)

    def _add(self):
        name = f"pdlab-{uuid.uuid4().hex[:8]}"
        ip("netns", "add", name)
        self._names.append(name)
        ip("-n", name, "link", "set", "lo", "up")
        return ["nsenter", f"--net=/run/netns/{name}"]
