"""Search for board games: the option `search` of a trained player, and `algorithm=alphazero`."""
