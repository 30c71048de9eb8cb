"""The vocab stage: trains the tokenizer on the training split, or takes a pretrained one."""

TOKEN_RATES = "token_rates"  # the output of rates.py, which is read without importing the tokenizer
