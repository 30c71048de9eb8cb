"""What the other packages agree on: tables, settings, drop reasons, errors and the manifest."""
