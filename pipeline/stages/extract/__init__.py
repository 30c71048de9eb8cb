"""From fetched pages and files to their main text."""
