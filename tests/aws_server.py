"""A stand-in for S3 and STS on loopback, which notes each request's headers."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROLE_REPLY = """<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>{}</AccessKeyId><SecretAccessKey>{}</SecretAccessKey>
<SessionToken>{}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>
</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer(403, headers={"x-amz-bucket-region": self.server.region})

    def do_PUT(self):
        self.answer(200, headers={"ETag": '"1"'})

    def do_POST(self):
        if "?upload" in self.path:  # The start or the end of a multipart upload.
            return self.answer(200, b'<Result><UploadId>1</UploadId><ETag>"1"</ETag></Result>')
        return self.answer(200, ROLE_REPLY.format(*self.server.role_keys).encode())

    def answer(self, status, body=b"", headers=None):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers, content))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Aws(ThreadingHTTPServer):
    region = "eu-north-1"
    role_keys = ("role-key", "role-secret", "role-token")

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
