"""The filter stage: language, quality rules, benchmark overlap and masking."""
