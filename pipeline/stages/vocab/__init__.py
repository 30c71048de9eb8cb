"""The vocab stage: trains the tokenizer on the training split, or takes a pretrained one."""
