"""An OpenID Connect provider on loopback, which signs in whoever `claims` describes without asking."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "agentops", "a-client-secret-for-tests-0123456789"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        if server.down:
            self._answer(503)
        elif url.path == "/authorize":
            asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
            server.codes[code] = asked
            self._answer(
                302, Location=f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            )
        elif url.path == "/userinfo":
            self._answer(200, server.claims)
        else:
            paths = {
                "authorization_endpoint": "authorize",
                "token_endpoint": "token",
                "userinfo_endpoint": "userinfo",
            }
            addresses = {key: f"{server.url}/{path}" for key, path in (paths | {"jwks_uri": "keys"}).items()}
            self._answer(200, {"issuer": server.url, **addresses})

    def do_POST(self):
        server, form = (
            self.server,
            dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())),
        )
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        if (server.codes.pop(form["code"])["code_challenge"], form["client_secret"]) != (
            proof.decode(),
            SECRET,
        ):
            return self._answer(400, {"error": "invalid_grant"})
        token = {"iss": server.url, "aud": CLIENT, "exp": time.time() + 60, "sub": server.claims["sub"]}
        self._answer(200, {"access_token": "token", "id_token": jwt.encode(token | server.in_token, SECRET)})

    def _answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.in_token, self.codes, self.down = {}, {}, {}, False
        self.env = {
            "AGENTOPS_OIDC_ISSUER": f"{self.url}/",
            "AGENTOPS_OIDC_CLIENT_ID": CLIENT,
            "AGENTOPS_OIDC_CLIENT_SECRET": SECRET,
            "AGENTOPS_OIDC_ROLES": "{admin: platform, operator: [support, 'cn=leads,dc=example'], viewer: 007}",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
