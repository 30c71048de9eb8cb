#!/bin/sh
# The best fifth of a sample of Common Crawl, without the domains in blocked.txt.
# That file has a domain on each line, or is a hosts file. The sample is about 9 of the crawl's 90,000 archives.
set -e

webtext build --warc https://data.commoncrawl.org/crawl-data/CC-MAIN-2024-22/warc.paths.gz --sample 0.0001 \
    --set links.block_domains=@blocked.txt --set select.by=quality --set select.top=0.2 -o best-fifth

# best-fifth/report.html now shows where the cut fell, with kept documents from along the scale.
