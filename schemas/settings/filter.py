from typing import Annotated, Literal

from msgspec import Meta

from webtext.schemas.settings.base import Section

RuleSet = Literal["stub", "gopher_quality", "gopher_repetition", "c4", "fineweb"]
Count = Annotated[int, Meta(ge=0)]
Ratio = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class StubSettings(Section, frozen=True):
    """Notices served in place of a page. Each limit is the share of the text that may be such a notice."""

    max_error: Annotated[Share, Meta(description="Error pages")] = 0.4
    max_parked: Annotated[Share, Meta(description="Parked, expired and empty sites")] = 0.4
    max_bot_check: Annotated[Share, Meta(description="Bot checks, and calls to enable JavaScript")] = 0.4
    max_consent: Annotated[Share, Meta(description="Cookie consent walls")] = 0.5
    max_paywall: Annotated[Share, Meta(description="Paywalls and log-in walls, often after a teaser")] = 0.2
    longest: Annotated[Count, Meta(description="A text of more words than this is never a stub")] = 600


class GopherQualitySettings(Section, frozen=True):
    """Gopher's quality rules."""

    min_words: Annotated[Count, Meta(description="Fewest words")] = 50
    max_words: Annotated[Count, Meta(description="Most words; Gopher has 100,000")] = 10_000_000
    min_word_length: Annotated[Ratio, Meta(description="Lowest mean word length in English")] = 3.0
    max_word_length: Annotated[Ratio, Meta(description="Highest mean word length in English")] = 10.0
    max_other_word_length: Annotated[Ratio, Meta(description="The same in other languages")] = 20.0
    max_hashes: Annotated[Ratio, Meta(description="Most # signs per word")] = 0.1
    max_ellipses: Annotated[Ratio, Meta(description="Most ellipses per word")] = 0.1
    max_bullet_lines: Annotated[Share, Meta(description="Share of lines that may start with a bullet")] = 0.9
    max_ellipsis_lines: Annotated[Share, Meta(description="Share of lines that may end in an ellipsis")] = 0.3
    min_letter_words: Annotated[Share, Meta(description="Share of words that must hold a letter")] = 0.8
    min_stop_words: Annotated[
        int, Meta(ge=0, le=8, description="How many of the language's commonest words must occur")
    ] = 2


class GopherRepetitionSettings(Section, frozen=True):
    """Gopher's repetition rules. Each limit is a share of the text."""

    max_paragraphs: Annotated[Share, Meta(description="Paragraphs that repeat an earlier one")] = 0.3
    max_paragraph_characters: Annotated[Share, Meta(description="Characters in such paragraphs")] = 0.2
    max_lines: Annotated[Share, Meta(description="Lines that repeat an earlier one")] = 0.3
    max_line_characters: Annotated[Share, Meta(description="Characters in such lines")] = 0.2
    max_top_2gram: Annotated[Share, Meta(description="Characters in the commonest pair of words")] = 0.2
    max_top_3gram: Annotated[Share, Meta(description="The same for 3 words")] = 0.18
    max_top_4gram: Annotated[Share, Meta(description="The same for 4 words")] = 0.16
    max_5grams: Annotated[Share, Meta(description="Characters in runs of 5 words that came before")] = 0.15
    max_6grams: Annotated[Share, Meta(description="The same for 6 words")] = 0.14
    max_7grams: Annotated[Share, Meta(description="The same for 7 words")] = 0.13
    max_8grams: Annotated[Share, Meta(description="The same for 8 words")] = 0.12
    max_9grams: Annotated[Share, Meta(description="The same for 9 words")] = 0.11
    max_10grams: Annotated[Share, Meta(description="The same for 10 words")] = 0.1


class C4Settings(Section, frozen=True):
    """C4's rules, which remove lines and then judge the rest."""

    min_line_words: Annotated[Count, Meta(description="Lines of fewer words are removed")] = 3
    line_phrases: Annotated[tuple[str, ...], Meta(description="Lines with one of these are removed")] = (
        *("javascript", "terms of use", "privacy policy", "cookie policy"),
        *("uses cookies", "use of cookies", "use cookies"),
    )
    end_punctuation: Annotated[bool, Meta(description="Remove lines that don't end a sentence")] = True
    max_lorem_ipsum: Annotated[Count, Meta(description='Most occurrences of "lorem ipsum"')] = 0
    max_braces: Annotated[Count, Meta(description="Most opening curly brackets")] = 0
    min_sentences: Annotated[Count, Meta(description="Fewest sentences")] = 5


class FineWebSettings(Section, frozen=True):
    """FineWeb's own rules."""

    min_punctuated_lines: Annotated[Share, Meta(description="Share of lines that must end a sentence")] = 0.12
    short_line: Annotated[Count, Meta(description="A line of at most this many characters is short")] = 30
    max_short_lines: Annotated[Share, Meta(description="Share of lines that may be short")] = 0.67
    max_line_characters: Annotated[Share, Meta(description="Share of characters in repeated lines")] = 0.01
    max_line_breaks: Annotated[Ratio, Meta(description="Most line breaks per word")] = 0.3


class FilterSettings(Section, frozen=True):
    """Which documents are fit to train on."""

    languages: Annotated[tuple[str, ...], Meta(description="Languages to keep; [] keeps all")] = ("en",)
    language_model: Annotated[
        str,
        Meta(description='Or "langdetect", or a fastText model: a file, or a name on the Hugging Face hub'),
    ] = "builtin"
    min_language_fit: Annotated[
        Share, Meta(description='A text that fits its nearest language less well is "und", undetermined')
    ] = 0.64
    rules: Annotated[
        tuple[RuleSet, ...], Meta(description='Sets of quality rules; also "c4" and "fineweb"; [] is none')
    ] = ("stub", "gopher_quality", "gopher_repetition")
    spare_structure: Annotated[
        bool,
        Meta(description="Gopher's rules spare code, tables, formulas and dialect; false is as published"),
    ] = True
    min_words: Annotated[Count, Meta(description="Fewest words, whichever rules are in force")] = 0
    steps: Annotated[tuple[str, ...], Meta(description='Your own steps, as "module:name"')] = ()
    custom: Annotated[tuple[str, ...], Meta(description='Filters of one document, as "module:function"')] = ()
    benchmarks: Annotated[tuple[str, ...], Meta(description="Files whose text must stay out")] = ()
    mask_pii: Annotated[bool, Meta(description="Mask credentials, e-mail and public IP addresses")] = True
    stub: StubSettings = StubSettings()
    gopher_quality: GopherQualitySettings = GopherQualitySettings()
    gopher_repetition: GopherRepetitionSettings = GopherRepetitionSettings()
    c4: C4Settings = C4Settings()
    fineweb: FineWebSettings = FineWebSettings()
