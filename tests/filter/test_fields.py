"""Masking in the fields that come with a text."""

import json
import random

import pyarrow as pa
import pytest

from webtext.pipeline.stages.filter.masking import mask_column_names, mask_private_data, redaction_note

JO, AL, EMAIL = "jo@firm.com", "al@firm.com", "email@example.com"
TEXT_MAP = pa.map_(pa.string(), pa.string())


def masked(values, name="meta", redacted=None):
    new = mask_private_data(pa.table({"text": [""] * len(values), name: values}), redacted).get(name, values)
    new.validate(full=True)
    return new


@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        (pa.string_view(), lambda text: text),
        (pa.dictionary(pa.int8(), pa.string()), lambda text: text),
        *((kind, str.encode) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
        *((kind(pa.string()), lambda text: [text, None]) for kind in (pa.list_, pa.large_list, pa.list_view)),
        (pa.list_(pa.string(), 2), lambda text: ["a", text]),
        (TEXT_MAP, lambda text: [("to", text), (text, None)]),
        (pa.map_(pa.binary(), pa.list_(pa.binary())), lambda text: [(text.encode(), [text.encode()])]),
        (pa.map_(pa.int8(), pa.struct({"to": TEXT_MAP})), lambda text: [(1, {"to": [("a", text)]})]),
        (pa.struct([pa.field("to", pa.string(), nullable=False)]), lambda text: {"to": text}),
        (pa.json_(), lambda text: json.dumps({"to": text})),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, pa.DataType) else "",
)
def test_text_is_masked_in_a_column_of_any_type(kind, wrap):
    given = pa.array([wrap(AL), wrap("a"), None, wrap(JO), wrap("b")], kind)[1:]
    new = masked(given)
    assert (new.type, new.to_pylist()) == (kind, [wrap("a"), None, wrap(EMAIL), wrap("b")])


def test_bytes_that_are_no_text_stay():
    image = b"\x89PNG " + JO.encode()
    assert masked(pa.array([image, JO.encode(), b""])).to_pylist() == [image, EMAIL.encode(), b""]
    assert masked(pa.array([JO.encode()], pa.binary(len(JO)))).to_pylist() == [EMAIL.encode()]


def as_struct(record):
    return masked(pa.array([record]))[0].as_py()


def as_map(record):
    kind = pa.map_(pa.string(), pa.array(record.values()).type)
    return dict(masked(pa.array([[], list(record.items())], kind))[1].as_py())


def as_json_column(record):
    return json.loads(masked(pa.array([json.dumps(record)]))[0].as_py())


def as_json_in_a_string(record):
    return json.loads(as_struct({"raw": json.dumps(record)})["raw"])


def as_json_in_json(record):
    return json.loads(as_json_column([json.dumps(record)])[0])


FORMS = [as_struct, as_map, as_json_column, as_json_in_a_string, as_json_in_json]


@pytest.mark.parametrize("form", FORMS)
def test_masked_keys_stay_distinct(form):
    assert form({JO: 1, "n": 2, AL: 3}) == {EMAIL: 1, "n": 2, f"{EMAIL} (2)": 3}
    assert form({JO: [1], EMAIL: [2], f"{EMAIL} (2)": [3]}) == {
        f"{EMAIL} (3)": [1],
        EMAIL: [2],
        f"{EMAIL} (2)": [3],
    }
    assert form({"to": {"81.2.69.142": 1}}) == {"to": {"192.0.2.1": 1}}


def test_the_names_of_columns_are_keys_too():
    table = mask_column_names(pa.table({"text": ["a"], JO: [1], AL: [2]}))
    assert table.to_pylist() == [{"text": "a", EMAIL: 1, f"{EMAIL} (2)": 2}]


@pytest.mark.parametrize("form", FORMS)
def test_fields_named_like_credentials_are_redacted(form):
    secret = ["password", "DB_PASSWORD", "api_key", "apiKey", "X-Api-Key", "Authorization", "cookie"]
    secret += ["Set-Cookie", "client_secret", "access_token", "pwd", "secret"]
    harmless = ["author", "password_policy", "cookie_recipe", "fortune_cookie", "key", "token", "tokens"]
    record = dict.fromkeys(secret + harmless, "plain words")
    assert form(record) == record | dict.fromkeys(secret, "REDACTED")
    assert form({"token": "q7Zk3Vb9", "cookie": "", "pwd": None}) == {
        "token": "REDACTED",
        "cookie": "",
        "pwd": None,
    }
    assert form({"a": [{"cookies": [{"id": "x", "age": 3}], "b": "y"}]}) == {
        "a": [{"cookies": [{"id": "REDACTED", "age": 3}], "b": "y"}]
    }
    headers = [{"name": "Host", "value": "a"}, {"name": "Cookie", "value": "b"}, {"name": None, "value": "c"}]
    assert [each["value"] for each in form({"headers": headers})["headers"]] == ["a", "REDACTED", "c"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "header",
    [
        lambda name, value: [name, value],
        lambda name, value: {"value": value, "name": name},
        lambda name, value: {"Key": name, "name": "first", "Values": [value]},
        lambda name, value: {"header": name, "value": value, "key": "7"},
        lambda name, value: f"Accept: */*\r\n{name}: {value}\r\n",
    ],
    ids=["pair", "value first", "several values", "two labels", "line"],
)
def test_headers_are_redacted_however_they_are_stored(form, header):
    given = {"Host": "a", "Cookie": "id=7; n=b", "Authorization": "Basic am86cHc=", "Server": "cookie"}
    right = given | {"Cookie": "REDACTED", "Authorization": "REDACTED"}
    assert form({"h": list(map(header, given, given.values()))}) == {
        "h": list(map(header, right, right.values()))
    }


@pytest.mark.parametrize("kind", [pa.list_(pa.binary(), 2), pa.large_list(pa.binary())])
def test_pairs_are_redacted_in_any_kind_of_list(kind):
    given = pa.array([[[b"a", b"b"]], [None, [b"pwd", b"c"], [None, b"d"]]], pa.list_(kind))[1:]
    assert masked(given).to_pylist() == [[None, [b"pwd", b"REDACTED"], [None, b"d"]]]


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_words_is_no_header(form):
    for words in (["cookie", "recipe"], [["cookie", "dough", "tips"], ["cookie"]], ["Cookie: A Love Story"]):
        assert form({"tags": words}) == {"tags": words}


def test_the_note_names_what_was_redacted():
    redacted = set()
    assert masked(pa.array([b"\xff", None]), "password", redacted).to_pylist() == [b"REDACTED", None]
    assert masked(pa.array(["a", ""]), "pwd", redacted).to_pylist() == ["REDACTED", ""]
    masked(pa.array([{"cookie": "a", "token": "the", "secret": None}]), "meta", redacted)
    assert redaction_note(redacted).endswith("credentials: cookie (in meta), password, pwd")


@pytest.mark.parametrize(
    "template",
    [
        '{"n": 1.10, "big": 18446744073709551611, "x": NaN,\n "é": "\\u00e9", "pwd" : "§", "pwd": "§"}',
        "{'user': \"o'neil\", 'password': '§', 'n': None}",
        '{"a": "\\ud83d", "password": "§',
        "[('Host', 'a'), (b'Cookie', b'§'), ['pwd', ['§']]]",
        '{"a":' * 5000 + '{"password": "§"}' + "}" * 5000,
    ],
    ids=["odd numbers", "as Python prints", "cut short", "tuples", "deep"],
)
def test_all_else_in_json_text_stays_as_written(template):
    assert masked(pa.array([template.replace("§", "s3cret")]))[0].as_py() == template.replace("§", "REDACTED")


def test_random_json_is_masked_as_its_decoded_strings_are():
    draw = random.Random(0)

    def text():
        return " ".join(draw.choices([JO, '"', "'", "\\", "\n", "é", ":", "]", "x}"], k=draw.randrange(4)))

    def value(depth):
        kind = draw.randrange(4 if depth else 2)
        members = [value(depth - 1) for _ in range(draw.randrange(4) * (kind > 1))]
        return [text(), 1.5, members, {f"{n} {text()}": each for n, each in enumerate(members)}][kind]

    texts = [json.dumps([value(3)], ensure_ascii=draw.random() < 0.5) for _ in range(300)]
    found = masked(pa.array(texts)).to_pylist()
    assert list(map(json.loads, found)) == [json.loads(each.replace(JO, EMAIL)) for each in texts]


def test_only_columns_that_change_are_returned():
    table = pa.table({"text": ["@jo 1.2.3.4"], "a": [{"b": ["c"]}], "d": ['{"e": "f=g"}'], "to": [JO]})
    assert list(mask_private_data(table)) == ["to"]
