"""The stages from links to shards, and the engine that runs them."""
