"""The service that a studio writes for itself: Starlette and redis-py over sorted sets.

It does less than Toprung: no credentials, no disk, no retries told apart, and ties in order of id.
"""

import os
from datetime import UTC, datetime

import redis.asyncio
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

store = redis.asyncio.Redis(
    host="127.0.0.1", port=int(os.environ["REDIS_PORT"]), decode_responses=True, max_connections=1000
)


def entries(pairs, start):
    return [{"rank": start + i + 1, "player_id": player, "score": score} for i, (player, score) in enumerate(pairs)]


async def top(request):
    if me := request.query_params.get("friends_of"):
        circle = [me, *await store.smembers(f"friends:{me}")]
        pairs = [pair for pair in zip(circle, await store.zmscore("all", circle), strict=True) if pair[1] is not None]
        return JSONResponse({"entries": entries(sorted(pairs, key=lambda pair: -pair[1]), 0)})
    return JSONResponse({"entries": entries(await store.zrevrange("all", 0, 99, withscores=True), 0)})


async def player(request):
    me, around = request.path_params["player"], int(request.query_params.get("around", 0))
    place, score = await store.pipeline(transaction=False).zrevrank("all", me).zscore("all", me).execute()
    start = max(place - around, 0)
    near = await store.zrevrange("all", start, place + around, withscores=True) if around else []
    return JSONResponse({"rank": place + 1, "score": score, "around_me": entries(near, start)})


async def ranks(request):
    players, pipeline = (await request.json())["player_ids"], store.pipeline(transaction=False)
    for me in players:
        pipeline.zrevrank("all", me)
    *places, scores = await pipeline.zmscore("all", players).execute()
    return JSONResponse({"ranks": [place + 1 for place in places], "scores": scores})


async def scores(request):
    body, pipeline = await request.json(), store.pipeline(transaction=False)
    results = body.get("results", [body])
    for key in f"{datetime.now(UTC):all %F %G-W%V %Y-%m}".split():
        pipeline.zadd(key, {result["player_id"]: result["score"] for result in results}, gt=True)
    await pipeline.execute()
    return JSONResponse({"results": [{"status": "accepted"}] * len(results)})


async def set_friends(request):
    await store.sadd(f"friends:{request.path_params['player']}", *(await request.json())["friends"])
    return JSONResponse({})


async def ready(request):
    return JSONResponse(await store.ping())


app = Starlette(
    routes=[
        Route("/leaderboards/global/players/{player}", player),
        Route("/leaderboards/global/top", top),
        Route("/leaderboards/global/ranks", ranks, methods=["POST"]),
        Route("/scores", scores, methods=["POST"]),
        Route("/scores/batch", scores, methods=["POST"]),
        Route("/friends/{player}", set_friends, methods=["PUT"]),
        Route("/readyz", ready),
    ]
)
