"""Formulas, in whatever form a page has them, as TeX between dollar signs.

finding        finds each formula in a parsed page, and puts its TeX in its place
mathml, katex  read a formula that comes without its TeX
tex            writes what they read
superscripts   <sup> and <sub>: powers, indices and footnote marks
"""
