"""The shards stage: shuffle, split, encode and write."""
