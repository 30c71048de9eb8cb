"""Takes links' pages from Common Crawl, in place of their sites.

The lookup stage (stage.py) joins the links to the crawls' index (index.py), and writes down their captures
(captures.py). The crawl stage then begins by fetching the best capture of each link (fetching.py).
"""
