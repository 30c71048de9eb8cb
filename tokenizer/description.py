"""What a tokenizer's files say about its design: whether our kernels run it, and which token ends a text."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from webtext.schemas.errors import InputError
from webtext.tokenizer.files import CONFIG, MODEL_CONFIG, SPECIAL_TOKENS, TOKENIZER, Files
from webtext.tokenizer.patterns import DEFAULT, Pattern, recognise
from webtext.tokenizer.vocabulary import END_OF_TEXT, NO_EXTRAS, Extras

PATTERN_KEY = "webtext_pattern"  # in the config: the pattern as we and tiktoken read it


class ForeignDesign(InputError):
    """The files may be sound, but only the `tokenizers` library can run them."""

    def __init__(self, files: Files | str, difference: str = "") -> None:
        if isinstance(files, Files):  # or else the finished message, when unpickled
            files = f"{files.source} is not a byte-level BPE of GPT-2's design or one like it: {difference}"
        super().__init__(files)


class AddedToken(Struct):
    id: int
    content: str
    special: bool = False


class Model(Struct):
    vocab: dict[str, int] | list[Any]
    type: str = "BPE"
    merges: list[str | list[str]] | None = None
    dropout: float | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    ignore_merges: bool = False


class Description(Struct):
    """The parts of tokenizer.json that decide the ids."""

    model: Model
    added_tokens: list[AddedToken] = []
    normalizer: dict[str, Any] | None = None
    pre_tokenizer: dict[str, Any] | None = None
    post_processor: dict[str, Any] | None = None

    def difference(self) -> str | None:
        """The first way, other than its pattern, in which it departs from the designs that we run."""
        model = self.model
        differences = {
            "its model is not BPE": model.type != "BPE"
            or model.merges is None
            or isinstance(model.vocab, list),
            "it normalises text": _steps(self.normalizer, "normalizers") not in ([], [{"type": "NFC"}]),
            "it marks the edges of words": model.continuing_subword_prefix or model.end_of_word_suffix,
            "it skips merges": model.dropout,
        }
        return next((difference for difference, holds in differences.items() if holds), None)

    def pattern(self, own: Pattern | None) -> Pattern | None:
        """None unless we split as it does. Regex engines differ, so that takes a known or `own` pattern."""
        match _steps(self.pre_tokenizer, "pretokenizers"):
            case [{"type": "ByteLevel", "add_prefix_space": False} as step] if step.get("use_regex", True):
                return DEFAULT
            case [
                {"type": "Split", "pattern": {"Regex": str(regex)}, "behavior": behavior, "invert": invert},
                {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
            ]:
                if own and own.for_hugging_face == regex and behavior == "Isolated":
                    return own
                # The known patterns match all of a text, so to keep only the matches loses nothing.
                return recognise(regex) if behavior == ("Removed" if invert else "Isolated") else None
        return None

    def extras(self, files: Files) -> Extras:
        composes = bool(_steps(self.normalizer, "normalizers"))
        matched = {token.content: token.id for token in self.added_tokens if not token.special}
        if composes or matched or self.model.ignore_merges or _adds_tokens(self.post_processor or {}):
            return Extras(files.text(TOKENIZER).encode(), composes, self.model.ignore_merges, matched)
        return NO_EXTRAS


def _steps(component: dict[str, Any] | None, key: str) -> Any:
    if component and component.get("type") == "Sequence":
        return component.get(key)
    return [component] if component else []


def _adds_tokens(post_processor: dict[str, Any]) -> bool:
    if post_processor.get("type") == "TemplateProcessing":
        return bool(post_processor.get("special_tokens"))
    return post_processor.get("type", "ByteLevel") != "ByteLevel"


def declared_special_tokens(files: Files) -> list[str]:
    settings = files.json(SPECIAL_TOKENS) | files.json(CONFIG)
    tokens = [value for key, value in settings.items() if key.endswith("_token")]
    more = settings.get("additional_special_tokens")
    return [_name(token) for token in tokens + (more if isinstance(more, list) else [])]


def end_of_text_id(files: Files, ids: Mapping[str, int]) -> int:
    """That of the `eos_token` that the files declare, or else of GPT-2's."""
    for file in (CONFIG, SPECIAL_TOKENS):
        if name := _name(files.json(file).get("eos_token")):
            if name not in ids:
                raise InputError(f"{file} of {files.source} names the eos_token {name!r}, which is no token")
            return ids[name]
    if END_OF_TEXT in ids:
        return ids[END_OF_TEXT]
    declared = files.json(MODEL_CONFIG).get("eos_token_id")
    declared = declared[0] if declared and isinstance(declared, list) else declared
    if declared in ids.values():
        return declared
    raise InputError(f"{files.source} has no end-of-text token: name one as eos_token in its {CONFIG}")


def _name(token: Any) -> str:
    return str((token.get("content") if isinstance(token, dict) else token) or "")
