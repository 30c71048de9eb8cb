"""The holdout stage: chooses which documents are held out for validation, before the tokenizer is trained."""
