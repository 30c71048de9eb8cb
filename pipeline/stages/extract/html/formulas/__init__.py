"""Formulas, in whatever form a page has them, as TeX between dollar signs.

finding        finds each formula in a parsed page, and puts its TeX in its place
mathml, katex  read a formula that comes without its TeX
pictures       reads a formula that is shown as a picture
tex            writes what they read
superscripts   <sup> and <sub>: powers, indices and footnote marks
powers         tells a power from the other things that are raised
"""
