"""A server on 127.0.0.1 that stands in for OpenML, PMLB and other publishers, and fails on request.

Its OpenML replies have the shape of recorded ones. The suite, list and task replies, of which we have no
recording, follow what the ``openml`` client parses.
"""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API = "/api/v1/xml"


def envelope(root, content):
    return f'<oml:{root} xmlns:oml="http://openml.org/openml">{content}</oml:{root}>'.encode()


def tags(**values):
    return "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in values.items())


class Loopback:
    """``files`` maps a path to its content, and ``faults`` a path to the failures that come before it.

    A fault is "error page", "busy", "private", "silence", "cut off", "hang up" or "corrupt".
    """

    def __init__(self, tls=None):
        self.files, self.faults, self.requests, self.queries = {}, {}, [], []
        self.stopped = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.loopback = self
        if tls is not None:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.api = self.url + API
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if not self.stopped.is_set():
            self.stopped.set()
            self._server.shutdown()
            self._server.server_close()

    def add_dataset(self, dataset_id, arff, name="made", **described):
        """Serve ARFF text, with further tags of its description such as ``default_target_attribute``."""
        content = arff if isinstance(arff, bytes) else arff.encode()
        checksum = hashlib.md5(content).hexdigest()
        fields = tags(
            id=dataset_id, name=name, version=1, format="ARFF", url="", md5_checksum=checksum, **described
        )
        self._add(dataset_id, envelope("data_set_description", fields).decode(), content)

    def add_recorded(self, dataset_id, folder):
        self._add(
            dataset_id, (folder / "description.xml").read_text(), (folder / "dataset.arff").read_bytes()
        )

    def add_task(self, task_id, dataset_id, target, splits, kind=(2, "Supervised Regression")):
        """``splits`` maps each (repeat, fold) to its training rows and its test rows."""
        named = '<oml:{0} name="{1}">{2}</oml:{0}>'.format
        source = tags(data_set=tags(data_set_id=dataset_id, target_feature=target))
        procedure = tags(id=7, type="crossvalidation", data_splits_url=f"{self.url}/splits/{task_id}")
        procedure += named("parameter", "number_repeats", 1) + named("parameter", "percentage", "")
        inputs = named("input", "source_data", source)
        inputs += named("input", "estimation_procedure", tags(estimation_procedure=procedure))
        about = tags(task_id=task_id, task_type_id=kind[0], task_type=kind[1])
        self.files[f"{API}/task/{task_id}"] = envelope("task", about + inputs)
        lines = ["@relation splits", "@attribute type {TRAIN,TEST}"]
        lines += [*(f"@attribute {name} numeric" for name in ("rowid", "repeat", "fold")), "@data"]
        for (repeat, fold), sides in splits.items():
            for side, rows in zip(("TRAIN", "TEST"), sides, strict=True):
                lines += [f"{side},{row},{repeat},{fold}" for row in rows]
        self.files[f"/splits/{task_id}"] = "\n".join(lines).encode()

    def add_suite(self, alias, members):
        """``members`` maps each id to a name, a number of rows and a number of columns."""
        ids = "".join(tags(data_id=dataset_id) for dataset_id in members)
        about = tags(id=9, alias=alias, main_entity_type="task", name=alias, description="-", status="active")
        rest = tags(creation_date="2024-01-01T00:00:00", creator=1, data=ids, tasks=tags(task_id=1))
        self.files[f"{API}/study/{alias}"] = self.files[f"{API}/study/9"] = envelope("study", about + rest)
        quality = '<oml:quality name="NumberOf{}">{}</oml:quality>'.format
        listed = (
            tags(did=dataset_id, name=name, version=1)
            + quality("Instances", rows)
            + quality("Features", columns)
            for dataset_id, (name, rows, columns) in members.items()
        )
        self.files[f"{API}/data/list"] = envelope("data", "".join(tags(dataset=entry) for entry in listed))

    def _add(self, dataset_id, description, content):
        # The client follows the addresses inside a description, so none may name another host.
        description = re.sub(r"<oml:(parquet_url|minio_url)>.*?</oml:\1>", "", description)
        description = re.sub(
            "<oml:url>.*?</oml:url>", tags(url=f"{self.url}/download/{dataset_id}"), description
        )
        self.files[f"{API}/data/{dataset_id}"] = description.encode()
        self.files[f"/download/{dataset_id}"] = content


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        loopback = self.server.loopback
        path = re.sub(r"(?<=/data/list)/.*|\?.*", "", self.path)
        loopback.requests.append(path)
        loopback.queries.append(self.path.partition("?")[2])
        content = loopback.files.get(path)
        match loopback.faults[path].pop(0) if loopback.faults.get(path) else None:
            case "error page":
                self._reply(502, b"<html><body>Bad gateway<hr></body>")
            case "busy":
                self._openml_error(107, "Database connection error")
            case "private":
                self._openml_error(112, "No access granted")
            case "silence":
                loopback.stopped.wait(10)
            case "hang up":
                pass
            case "cut off":
                self._reply(200, content[: len(content) // 2], length=len(content))
            case "corrupt":
                self._reply(200, content[: len(content) // 2])
            case None if content is not None:
                self._reply(200, content)
            case None if path.startswith(API):
                self._openml_error(111, "Unknown dataset")
            case _:
                self._reply(404, b"Not found")

    def _openml_error(self, code, message):
        self._reply(412, envelope("error", tags(code=code, message=message)))

    def _reply(self, status, content, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
