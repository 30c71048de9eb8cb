from webtext.schemas.reasons.base import Reason


class FilterReason(Reason):
    LANGUAGE = "language", "Its language is not in filter.languages"
    NO_WORDS = "no_words", "It holds no word with a letter"
    TOO_SHORT = "too_short", "It is shorter than filter.min_words"

    STUB_ERROR = "stub_error", "It is an error page"
    STUB_PARKED = "stub_parked", "It stands in for a parked, expired or empty site"
    STUB_BOT_CHECK = "stub_bot_check", "It is a bot check, or asks for JavaScript"
    STUB_CONSENT = "stub_consent", "It asks for consent to cookies"
    STUB_PAYWALL = "stub_paywall", "It asks the reader to pay or log in"

    FEW_WORDS = "gopher_few_words", "It has too few words"
    MANY_WORDS = "gopher_many_words", "It has too many words"
    SHORT_WORDS = "gopher_short_words", "Its words are too short for English prose"
    LONG_WORDS = "gopher_long_words", "Its words are too long for prose"
    HASHES = "gopher_hashes", "It has too many # signs"
    ELLIPSES = "gopher_ellipses", "It has too many ellipses"
    BULLET_LINES = "gopher_bullet_lines", "Nearly all of its lines are bullet points"
    ELLIPSIS_LINES = "gopher_ellipsis_lines", "Too many of its lines end in an ellipsis"
    LETTER_WORDS = "gopher_letter_words", "Too much of it is numbers and symbols"
    STOP_WORDS = "gopher_stop_words", "It lacks the commonest words of its language"

    REPEATED_PARAGRAPHS = "gopher_repeated_paragraphs", "It repeats too many paragraphs"
    REPEATED_LINES = "gopher_repeated_lines", "It repeats too many lines"
    TOP_NGRAM = "gopher_top_ngram", "One short phrase makes up too much of it"
    REPEATED_NGRAMS = "gopher_repeated_ngrams", "It repeats too many runs of words"

    LOREM_IPSUM = "c4_lorem_ipsum", "It holds placeholder text"
    BRACES = "c4_braces", "It holds curly brackets, a sign of code"
    FEW_SENTENCES = "c4_few_sentences", "Too few sentences are left after C4's line rules"

    PUNCTUATED_LINES = "fineweb_punctuated_lines", "Too few of its lines end a sentence"
    SHORT_LINES = "fineweb_short_lines", "Too many of its lines are short"
    REPEATED_CHARACTERS = "fineweb_repeated_lines", "Too much of it is in repeated lines"
    LINE_BREAKS = "fineweb_line_breaks", "It has too many line breaks for its words"

    CUSTOM = "custom_filter", "A filter named in filter.custom dropped it"
    BENCHMARK = "benchmark_overlap", "It shares a passage with a benchmark"
