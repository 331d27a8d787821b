"""Clients for a Toprung server. Importing them loads no compiled code.

with Client("http://127.0.0.1:8400", key) as client:
    client.submit("ada", 1200, match_id="m1")
    print(client.ranking(period="weekly").top(10).entries)
"""

from toprung.client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
