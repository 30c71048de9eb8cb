"""Finding the main text of one HTML page, in the order that a page goes through:

slimming, limits                   take out what is never read, and refuse what would swamp a parser
layout                             parses, and gathers the next three
  tree, tags, traits               elements and runs of text, as arrays
  blocks, spacing                  paragraphs, headings, items and cells
  words, lexicon                   their words, as keys
model                              keeps or drops each block
  features                         numbers for each block, from the next line
  surroundings, ancestry, wording, pooling
  network                          from those numbers to a probability
writing                            the kept blocks as plain text
"""
