"""What dedup and the benchmark checks share: words, n-grams, joins, and slices of a finished build."""
