"""A tiny game and its server: walk a grid for 20 steps and pick up coins. The moves are the replay.

python game.py ada            plays honestly
python game.py mallory 900    claims a score
"""

import base64
import os
import random
import sys
import uuid

import httpx

BOARD, STEPS = "coins", 20
MOVES = {"N": (0, -1), "E": (1, 0), "S": (0, 1), "W": (-1, 0)}


def score_of(match_id, moves):
    """The match id seeds the coins, so anyone with the moves can play the match again."""
    x = y = 0
    visited = set()
    for move in moves[:STEPS]:
        dx, dy = MOVES.get(move, (0, 0))
        visited.add((x := x + dx, y := y + dy))
    return sum(random.Random(f"{match_id} {cell}").randrange(10) for cell in visited)


def toprung():
    url, key = os.getenv("TOPRUNG_URL", "http://127.0.0.1:8400"), os.environ["TOPRUNG_KEY"]
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"})


def play(player, claimed=None):
    match_id, moves = str(uuid.uuid4()), "".join(random.choices(list(MOVES), k=STEPS))
    result = {
        "leaderboard": BOARD,
        "player_id": player,
        "match_id": match_id,
        "score": claimed or score_of(match_id, moves),
        "replay": base64.b64encode(moves.encode()).decode(),
    }
    with toprung() as client:
        print(f"{player} scores {result['score']}:", client.post("/scores", json=result).raise_for_status().json())


if __name__ == "__main__":
    play(*sys.argv[1:])
