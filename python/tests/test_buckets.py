"""Buckets that are unlike Amazon's: one with no bulk delete, and one at the end of a slow line."""

import hashlib
import json
import os
import random
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import pytest

LARGE = 1 << 20


def e_tag(content):
    return f'"{hashlib.sha256(content).hexdigest()}"'


class Bucket(ThreadingHTTPServer):
    """As much of S3 as kernlake needs for small files. It checks no signature."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.objects = {}
        self.bulk_delete_status = 200
        self.seconds_for_a_large_upload = 0
        self.large_uploads = 0


class Request(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    @property
    def key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/bucket").removeprefix("/")

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def body(self):
        size = int(self.headers.get("Content-Length", 0))
        if size < LARGE:
            return self.rfile.read(size)
        self.server.large_uploads += 1
        pieces = []
        for start in range(0, size, 1 << 16):
            pieces.append(self.rfile.read(min(1 << 16, size - start)))
            time.sleep(self.server.seconds_for_a_large_upload * len(pieces[-1]) / size)
        return b"".join(pieces)

    def listing(self):
        query = parse_qs(urlsplit(self.path).query)
        prefix, after = (query.get(name, [""])[0] for name in ("prefix", "start-after"))
        items = {}
        for key, content in sorted(self.server.objects.copy().items()):
            if not key.startswith(prefix) or key <= after:
                continue
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if slash and "delimiter" in query:
                items[name] = f"<CommonPrefixes><Prefix>{escape(prefix + name)}/</Prefix></CommonPrefixes>"
            else:
                items[key] = (
                    f"<Contents><Key>{escape(key)}</Key><Size>{len(content)}</Size>"
                    f"<LastModified>2020-01-01T00:00:00Z</LastModified><ETag>{e_tag(content)}</ETag></Contents>"
                )
        return f"<ListBucketResult>{''.join(sorted(items.values()))}</ListBucketResult>".encode()

    def do_GET(self):
        if not self.key:
            return self.answer(200, self.listing())
        if (content := self.server.objects.get(self.key)) is None:
            return self.answer(404)
        headers = {"ETag": e_tag(content), "Last-Modified": "Wed, 01 Jan 2020 00:00:00 GMT"}
        if "Range" not in self.headers:
            return self.answer(200, content, headers)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        part = range(len(content))[
            slice(int(first), int(last or len(content)) + 1) if first else slice(-int(last), None)
        ]
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{len(content)}"
        return self.answer(206, content[part.start : part.stop], headers)

    def do_HEAD(self):
        self.do_GET()

    def do_PUT(self):
        content = self.body()
        if "If-None-Match" in self.headers and self.key in self.server.objects:
            return self.answer(412)
        self.server.objects[self.key] = content
        return self.answer(200, headers={"ETag": e_tag(content)})

    def do_POST(self):
        keys = re.findall("<Key>(.*?)</Key>", self.body().decode())
        if self.server.bulk_delete_status != 200:
            return self.answer(self.server.bulk_delete_status)
        for key in keys:
            self.server.objects.pop(key, None)
        deleted = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
        return self.answer(200, f"<DeleteResult>{deleted}</DeleteResult>".encode())

    def do_DELETE(self):
        self.server.objects.pop(self.key, None)
        self.answer(204)


@pytest.fixture
def bucket():
    with Bucket() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def call(binary, bucket):
    environment = {
        "PATH": os.environ["PATH"],
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{bucket.server_port}",
        "AWS_ACCESS_KEY_ID": "invented-id",
        "AWS_SECRET_ACCESS_KEY": "invented-key",
        "KERNLAKE_DATASET": "s3://bucket/lake",
    }

    def call(*args, **variables):
        done = subprocess.run(
            [binary, *args], env=environment | variables, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stderr

    return call


@pytest.fixture
def night(tmp_path, call):
    module = tmp_path / "lab/KernelBench/level1/1_Add.py"
    timing = tmp_path / "lab/results/timing/node/baseline_time_torch.json"
    for path in (module, timing):
        path.parent.mkdir(parents=True)
    module.write_text("import torch\n\ndef get_inputs():\n    return [torch.rand(8, 8)]\n")

    def night(ms):
        entry = {"mean": ms, "std": 0.01, "min": ms, "max": ms, "num_trials": 100, "hardware": "NVIDIA L4"}
        timing.write_text(json.dumps({"level1": {module.name: entry}}))
        call("run", "--source=lab", "--precision=fp32")

    return night


@pytest.mark.parametrize("status", [501, 400])
def test_a_store_without_bulk_delete_takes_commits_exports_and_gc(bucket, call, night, status):
    bucket.bulk_delete_status = status
    night(1.0)
    night(2.0)

    call("export", "--to=s3://bucket/out", "--format=files")
    call("export", "--to=s3://bucket/out", "--format=jsonl")
    exported = {key for key in bucket.objects if key.startswith("out/")}
    assert exported == {"out/index.json", "out/manifests.jsonl"}

    before = set(bucket.objects)
    call("gc", "--keep=1", "--grace=0s")
    assert before - set(bucket.objects)
    call("verify")


def test_an_upload_may_take_longer_than_the_wait_for_an_answer(bucket, call, night, tmp_path):
    night(1.0)
    # Random bytes do not shrink on their way.
    (tmp_path / "trace.bin").write_bytes(random.Random(1).randbytes(2 * LARGE))
    bucket.seconds_for_a_large_upload = 2.5
    call("note", "node", "The fan was loud.", "--attach=trace.bin", KERNLAKE_HTTP_TIMEOUT="1")
    assert bucket.large_uploads == 1
    call("verify")
