"""The select stage: which documents each training split wants, and how often."""
