import random
from itertools import chain, zip_longest

import pytest
from pdf_files import LEADING, column, page_of, pdf, show, width, wrap
from support import prose

from webtext.pipeline.stages.extract.pdf.document import read_pdf

SENTENCES = [f"{sentence}." for text in prose(12) for sentence in " ".join(text.split())[:-1].split(". ")]


def text_of(*pages, **options):
    return read_pdf(pdf(*pages, **options))[0]


def paragraph(start, count=5):
    return " ".join(SENTENCES[start : start + count])


@pytest.mark.parametrize("seed", range(24))
def test_a_typeset_book_gives_back_its_paragraphs(seed):
    """Whatever its columns and the order in which they are drawn, and wherever its pages end."""
    draw = random.Random(seed)
    paragraphs = [" ".join(draw.sample(SENTENCES, draw.randint(3, 9))) for _ in range(45)]
    columns, height = seed % 3 + 1, draw.randint(25, 40)
    room = 480 / columns - 20
    lines = [(line, 15 * (not n)) for text in paragraphs for n, line in enumerate(wrap(text, room, 15))]
    pages = []
    for number, start in enumerate(range(0, len(lines), columns * height), 1):
        drawn = [
            [
                show(line, 70 + (room + 20) * side + indent, 120 + LEADING * row)
                for row, (line, indent) in enumerate(lines[start + side * height :][:height])
            ]
            for side in range(columns)
        ]
        orders = [drawn, drawn[::-1], zip_longest(*drawn, fillvalue="")]
        head = show("Notes on the Language" if number % 2 else f"Chapter {number // 4}", 70, 60)
        pages.append([head, *chain(*orders[seed // 3 % 3]), show(str(number + 6), 290, 760)])
    found = text_of(*pages)
    assert found.split() == " ".join(paragraphs).split()
    assert not [line[-60:] for line in found.split("\n") if line[-1:] not in "."]
    assert len(set(found.split("\n\n")) & set(paragraphs)) >= 0.8 * len(paragraphs)


def test_a_sentence_is_whole_across_a_footnote():
    lines = wrap(paragraph(0, 9), 460)
    cut = next(number for number in range(3, len(lines)) if lines[number][0].islower())
    note = "A footnote, in smaller type."
    found = text_of([*column(lines[:cut]), show(note, 70, 600, size=8)], column(lines[cut:]))
    assert found == f"{paragraph(0, 9)}\n\n{note}"


@pytest.mark.parametrize(
    ("head", "tail", "elsewhere", "expected"),
    [
        ("hyphen", "ation", "", "hyphenation"),
        ("re", "use", "reuse", "reuse"),
        ("re", "use", "re-use", "re-use"),
        ("open", "source", "an open door and its source", "open-source"),
        ("non", "English", "", "non-English"),
        ("64", "bit", "", "64-bit"),
        ("x", "axis", "", "x-axis"),
        ("pre", "and", "", "pre- and"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line(head, tail, elsewhere, expected):
    start = "This line is long enough to fill the whole width of its page and ends with"
    found = text_of(column([f"{start} {head}-", f"{tail} goes on, {elsewhere} to the end."]))
    assert found.startswith(f"{start} {expected} goes on")


def test_ligatures_accents_and_powers():
    line = [
        show("The \x80rst o\x83ce caf".encode("latin-1"), 70, 200, font="Mapped"),
        show("´", x := 70 + width("The xrst oxce caf"), 200),
        show("e had 10", x, 200),
        show("6", x + width("e had 10"), 196, size=7),
        show("cups.", x + width("e had 10") + 7, 200),
    ]
    assert text_of(line, mapping={0x80: "ﬁ", 0x83: "ﬃ"}) == "The first office café had 10⁶ cups."


def test_spaces_are_told_by_gaps():
    """As groff writes: letter spacing parts two words, and a space with no width kerns a third."""
    line = "BT /Prose 10 Tf 70 600 Td (Option) Tj 3 Tc (s) Tj 0 Tc -3 Tw (ar e) Tj 0 Tw ( here.) Tj ET"
    assert text_of([line]) == "Options are here."


def test_code_keeps_its_lines_and_indents():
    code = [
        "def area(width, height):",
        "    if width < 0:",
        "        return None",
        "",
        "    return width  * height",
    ]
    listing = [
        show(line.strip(), 90 + 6 * (len(line) - len(line.lstrip())), 300 + LEADING * number, font="Code")
        for number, line in enumerate(code)
    ]
    found = text_of([*page_of(paragraph(0)), *listing, *column(wrap(paragraph(5), 460), y=380)])
    assert found == "\n\n".join([paragraph(0), "\n".join(code), paragraph(5)])


def test_typewritten_prose_is_no_code():
    assert text_of(column(wrap(paragraph(0, 2), 300), font="Code")) == paragraph(0, 2)


def test_headings_lists_and_tables():
    rows = [("Name", "Born", "Field"), ("Ada", "1815", "Engines"), ("Emmy", "1882", "Rings")]
    page = [
        show("People", 70, 100, size=18),
        *page_of(paragraph(0)),
        *column(["• one thing", "• and another"], y=300),
        *(
            show(cell, 70 + 100 * x, 360 + LEADING * y)
            for y, row in enumerate(rows)
            for x, cell in enumerate(row)
        ),
    ]
    table = "\n".join(map(" | ".join, rows))
    assert text_of(page) == f"People\n\n{paragraph(0)}\n\n- one thing\n- and another\n\n{table}"


def test_a_dotted_table_of_contents_goes_but_dotted_figures_stay():
    entries = ["Preface . . . . . . iv", "1 Tea 1", "1.1 Leaves ........ 2", "1.2 Water ........ 14"]
    figures = ["Revenue ........ $1,204.50", "Costs ........ $980.25", "Profit ........ $224.25"]
    assert text_of(column(entries, y=200), page_of(paragraph(0))) == paragraph(0)
    assert text_of(column(figures, y=200)) == "\n".join(figures)


def test_the_margins_of_a_single_page():
    margins = [
        show("Journal of Tea 12 (2020)", 70, 40, size=8),
        show("417", 500, 40, size=8),
        show("© 2020 The Authors. All rights reserved.", 70, 760, size=8),
        show("Downloaded on 1 May", 30, 500, matrix="0 1 -1 0"),
        show("DRAFT", 200, 500, size=60, matrix=".7 .7 -.7 .7"),
        show(". " * 60, 70, 400),
        show("Beyond the page's edge", 700, 300),
    ]
    assert text_of([*margins, *page_of(paragraph(0))]) == paragraph(0)


def test_heads_that_name_a_new_section_on_each_page():
    sections = ["LEAVES", "WATER", "POTS", "CUPS", "MILK"]
    pages = [
        [show("CHAPTER 2. MAKING TEA", 70, 40), show(section, 400, 40), *page_of(paragraph(5 * number))]
        for number, section in enumerate(sections)
    ]
    assert text_of(*pages).split() == paragraph(0, 25).split()


def test_text_that_reaches_a_single_pages_margin_stays():
    page = [show("• a last item", 70, 60), *page_of(paragraph(0)), show("return 0", 70, 740, font="Code")]
    assert text_of(page) == f"- a last item\n\n{paragraph(0)}\n\nreturn 0"


def test_slides_keep_their_titles_and_long_tables_their_rows():
    slides = [[show("Results", 70, 60, size=24), *page_of(paragraph(5 * n))] for n in range(5)]
    assert text_of(*slides).count("Results") == 5
    rows = [f"Station {number} measured {number % 7} mm" for number in range(300)]
    assert text_of(*(column(rows[n : n + 60], y=50) for n in range(0, 300, 60))).count("Station") == 300


def test_line_numbers_go():
    lines = wrap(paragraph(0, 25), 300)
    numbers = column([str(number + 41) for number in range(len(lines))], x=30)
    assert text_of(chain(*zip(numbers, column(lines), strict=True))) == paragraph(0, 25)


@pytest.mark.parametrize("turn", ["0 1 -1 0 700 0", "-1 0 0 -1 600 800", "0 -1 1 0 -200 700"])
def test_a_page_that_is_drawn_sideways(turn):
    assert text_of([f"{turn} cm\n", *column(wrap(paragraph(0), 400), y=250)]) == paragraph(0)


def test_chinese_lines_are_joined_without_spaces():
    mapping = {65 + number: letter for number, letter in enumerate("春眠不觉晓处闻啼鸟")}
    lines = ["ABCDEFFGH" * 6, "ABCDEFFGH" * 6, "ABC"]
    assert text_of(column(lines, font="Mapped"), mapping=mapping) == "".join(lines).translate(mapping)


def test_right_to_left_columns_start_on_the_right():
    mapping = {97 + number: letter for number, letter in enumerate("אבגדה")}
    first, second = ["abc de abc de abc de abc de abc de"] * 5, ["ed cba ed cba ed cba ed cba ed cba"] * 5
    drawn = [
        column([line[::-1] for line in lines], x, font="Mapped") for lines, x in ((second, 70), (first, 320))
    ]
    assert (
        text_of(chain(*drawn), mapping=mapping).split() == " ".join(first + second).translate(mapping).split()
    )
