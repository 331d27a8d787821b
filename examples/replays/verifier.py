"""Plays each held result's replay again, and tells Toprung whether the score is true.

It sets up its own board and webhook, so it needs an admin key. The verdicts alone would need only a write key.
"""

import base64
import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from game import BOARD, score_of, toprung
from standardwebhooks import Webhook, WebhookVerificationError


class Verifier(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(min(int(self.headers["content-length"]), 1 << 20))
        try:
            result = Webhook(webhook["secret"]).verify(body, dict(self.headers))["data"]
        except WebhookVerificationError:
            return self.send_error(401)
        replayed = score_of(result["match_id"], base64.b64decode(result["replay"] or "").decode("latin-1"))
        verdict = {"valid": replayed == result["score"], "reason": f"the replay scores {replayed}"}
        reply = client.post(f"/flags/{result['flag_id']}/verdict", json=verdict)
        print(result["player_id"], verdict, flush=True)
        self.send_response(503 if reply.is_server_error else 204)  # on a 503, Toprung asks again
        return self.end_headers()

    def log_message(self, *_):
        pass


with HTTPServer(("127.0.0.1", 0), Verifier) as server, toprung() as client:
    client.put(f"/leaderboards/{BOARD}", json={"verify_period": "weekly"}).raise_for_status()
    wanted = {"url": f"http://127.0.0.1:{server.server_port}/", "events": ["result.verify"], "leaderboards": [BOARD]}
    webhook = client.post("/webhooks", json=wanted).raise_for_status().json()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        print(f"Verifying the weekly top 100 of {BOARD}.", flush=True)
        server.serve_forever()
    finally:
        client.delete(f"/webhooks/{webhook['id']}")
