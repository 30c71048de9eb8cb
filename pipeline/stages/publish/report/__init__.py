"""report.html: a look at the corpus, in one file that works offline."""
