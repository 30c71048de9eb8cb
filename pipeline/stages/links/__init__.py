"""The links stage: posts and URL lists become one row for each distinct link."""
