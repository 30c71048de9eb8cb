"""The crawl stage: fetches links politely, into WARC files that no rerun fetches again."""
