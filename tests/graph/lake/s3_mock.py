"""An S3 server on loopback, with the regions, access policies and failures that SeaweedFS cannot imitate."""

import os
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape, unescape

import pytest

from oag.graph.lake.s3 import BUCKETS

HOST, KEY, REGION = "127.0.0.1", "dummy", "us-east-1"
MODIFIED = "<LastModified>2024-01-02T03:04:05.000Z</LastModified>"


@dataclass
class MockBucket:
    region: str = REGION
    prefix: str | None = ""
    """What the access key `KEY` may read, list and write. None refuses every signed request."""
    is_public: bool = False
    hides_missing_keys: bool = False
    """Whether a request for a missing key gets 403, as it does without the right to list the whole bucket."""
    failures: dict = field(default_factory=dict)
    """The status with which to answer each kind of request: `LIST`, or an HTTP method."""
    objects: dict = field(default_factory=dict)
    signers: list = field(default_factory=list)
    """The access key of each request, or None for an anonymous one."""


def point_aws_at(variables, endpoint, folder, key, secret):
    """Set the AWS variables so that a client knows no other server, and never asks an instance metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        variables.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "aws-credentials"),
        "no_proxy": HOST,
    }.items():
        variables.setenv(name, value)
    BUCKETS.clear()


@contextmanager
def mock_s3(folder):
    """Yield a dictionary to fill with a `MockBucket` for each name."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server, pytest.MonkeyPatch.context() as variables:
        server.buckets = {}
        point_aws_at(variables, f"http://{HOST}:{server.server_port}", folder, KEY, "dummy-secret")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.buckets
        finally:
            server.shutdown()
            BUCKETS.clear()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_request(self):
        url, body = urlsplit(self.path), self.read_body()
        name, _, key = unquote(url.path[1:]).partition("/")
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        if (bucket := self.server.buckets.get(name)) is None:
            return self.fail(404, "NoSuchBucket")
        kind = "LIST" if self.command == "GET" and not key else self.command
        signature = re.search(r"Credential=([^/]+)/\d+/([^/]+)", self.headers.get("Authorization", ""))
        bucket.signers.append(signature and signature[1])
        if kind in bucket.failures:
            return self.fail(bucket.failures[kind], "AccessDenied" if bucket.failures[kind] == 403 else "InternalError")
        if signature and signature[2] != bucket.region:
            return self.fail(301, "PermanentRedirect", {"x-amz-bucket-region": bucket.region})
        deleted = list(map(unescape, re.findall("<Key>(.*?)</Key>", body.decode()))) if kind == "POST" else []
        if signature:
            touched = deleted or [query.get("prefix", key)]
            is_allowed = signature[1] == KEY and bucket.prefix is not None
            is_allowed = is_allowed and all(path.startswith(bucket.prefix) for path in touched)
        else:
            is_allowed = bucket.is_public and self.command in ("GET", "HEAD")
        if not is_allowed:
            return self.fail(403, "AccessDenied")
        if kind == "LIST":
            return self.send_listing(bucket, query)
        if kind in ("GET", "HEAD"):
            return self.send_object(bucket, key)
        if kind == "PUT":
            source = unquote(self.headers.get("x-amz-copy-source", "")).lstrip("/").partition("/")[2]
            bucket.objects[key] = content = bucket.objects[source] if source else body
            copied = f"<CopyObjectResult><ETag>{_etag(content)}</ETag>{MODIFIED}</CopyObjectResult>"
            return self.send(200, copied.encode() if source else b"", {"ETag": _etag(content)})
        for path in deleted or [key]:
            bucket.objects.pop(path, None)
        return self.send(200, b"<DeleteResult></DeleteResult>") if deleted else self.send(204)

    do_HEAD = do_GET = do_PUT = do_POST = do_DELETE = handle_request

    def read_body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "x-amz-decoded-content-length" not in self.headers:
            return body
        content = b""  # AWS's own chunks, each with a size and perhaps a signature.
        while size := int(re.match(b"[0-9a-fA-F]+", body)[0], 16):
            rest = body.partition(b"\r\n")[2]
            content, body = content + rest[:size], rest[size + 2 :]
        return content

    def send_listing(self, bucket, query):
        prefix, entries = query.get("prefix", ""), {}
        for key, content in sorted(bucket.objects.copy().items()):
            child, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and query.get("delimiter"):
                entries[f"{child}/"] = f"<CommonPrefixes><Prefix>{escape(prefix + child)}/</Prefix></CommonPrefixes>"
            elif key.startswith(prefix):
                details = f"<Size>{len(content)}</Size><ETag>{_etag(content)}</ETag>{MODIFIED}"
                entries[key] = f"<Contents><Key>{escape(key)}</Key>{details}</Contents>"
        head = f"<IsTruncated>false</IsTruncated><KeyCount>{len(entries)}</KeyCount>"
        self.send(200, f"<ListBucketResult>{head}{''.join(entries.values())}</ListBucketResult>".encode())

    def send_object(self, bucket, key):
        if key and key not in bucket.objects:
            return self.fail(403, "AccessDenied") if bucket.hides_missing_keys else self.fail(404, "NoSuchKey")
        content = bucket.objects.get(key, b"")
        headers = {"ETag": _etag(content), "Last-Modified": "Tue, 02 Jan 2024 03:04:05 GMT"}
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return self.send(200, content, headers)
        start, part = int(span[1]), content[int(span[1]) : int(span[2]) + 1]
        return self.send(
            206, part, headers | {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(content)}"}
        )

    def fail(self, status, code, headers=None):
        self.send(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode(), headers)

    def send(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def _etag(content):
    return f'"{md5(content).hexdigest()}"'
