"""document.py reads a PDF: glyphs -> lines -> furniture -> order -> paragraphs -> spelling -> wrapping."""
