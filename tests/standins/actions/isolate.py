"""Inside a new network namespace: hands listening sockets to the test's process, then becomes the command."""

import os
import socket
import subprocess
import sys

channel, ports, *command = sys.argv[1:]
if os.readlink("/proc/self/ns/net") == os.environ["STANDIN_OUTER_NETWORK"]:
    sys.exit("this is not a new network namespace")
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
with socket.socket(fileno=int(channel)) as outside:
    socket.send_fds(outside, [b"."], [listener.fileno() for listener in listeners])
os.execvp(command[0], command)
