"""The peer for crawling.py: Scrapy fetches a dump's links, obeys robots.txt, and stores nothing."""

import json
import sys
import time

import scrapy
from scrapy.crawler import CrawlerProcess

SETTINGS = {
    "ROBOTSTXT_OBEY": True,
    "CONCURRENT_REQUESTS": 256,
    "DOWNLOAD_DELAY": 0,
    "COOKIES_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "LOG_LEVEL": "ERROR",
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",  # the simpler of its two
}


class Links(scrapy.Spider):
    name = "links"
    pages = 0

    async def start(self):
        with open(sys.argv[1]) as dump:
            for line in dump:
                yield scrapy.Request(json.loads(line)["url"])

    def parse(self, response):
        Links.pages += 1


if __name__ == "__main__":
    process = CrawlerProcess(SETTINGS)
    process.crawl(Links)
    start = time.process_time()
    process.start()
    seconds = time.process_time() - start
    print(json.dumps({"pages": Links.pages, "seconds": seconds, "version": scrapy.__version__}))
