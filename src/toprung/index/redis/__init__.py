"""The index in Redis, Valkey or a cluster of either. Players are hashed over shards, each a projection of its own.

    toprung1:{generation:shard:n}:state                  who last wrote the shard, and how much of the log it holds
    toprung1:{generation:shard:n}:rankings               the names of its rankings, as a sorted set
    toprung1:{generation:shard:n}:order:shelf/name       a sorted set of members, all with the score 0
    toprung1:{generation:shard:n}:keys:shelf/name        a hash from each player to their major and minor

The 1 is the layout's version: a release with another finds no state, and builds its own from the log.
A score would be a double, which cannot hold a key. So the key is the member itself; see members.py.
"""
