"""Enough of an editor to time the language server."""

import json
import subprocess
import time

# A brisk typist.
BETWEEN_EDITS = 0.1


class Editor:
    def __init__(self, binary, checkout):
        self.checkout = checkout
        self.document = {}
        self.lines = []
        command = [binary, "server", "--root", checkout]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.server.stdin and self.server.stdout
        self.requests, self.replies = self.server.stdin, self.server.stdout
        self.send("initialize", {"capabilities": {}, "rootUri": checkout.as_uri()}, id=1)
        self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.communicate()

    def open(self, file):
        """Seconds until the file's first diagnostics."""
        path = self.checkout / file
        self.document = {"uri": path.as_uri(), "version": 1}
        self.lines = path.read_text(errors="replace").split("\n")
        opened = {**self.document, "languageId": "", "text": "\n".join(self.lines)}
        return self.timed("textDocument/didOpen", {"textDocument": opened})

    def set_line(self, index, text):
        """Seconds until the diagnostics of the new version."""
        time.sleep(BETWEEN_EDITS)
        self.document["version"] += 1
        start, end = ({"line": line, "character": 0} for line in (index, index + 1))
        change = {"range": {"start": start, "end": end}, "text": text + "\n"}
        return self.timed("textDocument/didChange", {"textDocument": self.document, "contentChanges": [change]})

    def timed(self, method, params):
        start = time.perf_counter()
        self.send(method, params)
        while not self.document.items() <= self.receive().get("params", {}).items():
            pass
        return time.perf_counter() - start

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.requests.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.requests.flush()

    def receive(self):
        length = int(self.replies.readline().partition(b":")[2])
        self.replies.readline()
        return json.loads(self.replies.read(length))
