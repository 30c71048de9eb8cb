"""Finding the main text of one HTML page, in the order that a page goes through:

layout                             reads the page, by these steps:
  slimming, tags                   lists its tags, and takes out what is never read
  xhtml, addresses                 rewrite what needs no parser
  signs, listing_signs             notice markup that needs rewriting
  nesting, entities                nest the elements of most pages, which have none and need little repair
  limits, rewriting, formulas      the other pages are checked, parsed by Lexbor, and rewritten
  tree, traits                     elements and runs of text, as arrays
  blocks, spacing                  paragraphs, headings, items and cells
  block_words, lexicon             their words, as keys
  declarations                     its title and <meta> tags
model                              gives each block's probability of being main text
  features                         numbers for each block, from ancestry, wording, pooling and surroundings
  neural                           from those numbers to a probability
choosing                           decides which blocks to keep, with container, headline and companions
writing, shortcodes                write them as plain text
"""
