"""The end of every build: the ledger, the card, the report, and the swap that makes them public."""
