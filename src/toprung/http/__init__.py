"""The HTTP API. Only a server's worker loads the engine; these modules name it for typing alone."""
