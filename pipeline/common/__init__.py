"""What several stages use: ids, URLs, the forms of secrets, and the matching of texts."""
