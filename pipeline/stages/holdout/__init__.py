"""The holdout stage: settles which documents are held out for validation, before the tokenizer is trained."""
