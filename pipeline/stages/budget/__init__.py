"""The budget stage: fills `select.tokens`, counted by the tokenizer that the shards are written with."""
