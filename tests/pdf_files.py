"""Writes small PDFs and EPUBs. A page is 600 by 800 points, and a line's `y` counts from its top."""

import hashlib
import io
import zipfile

NARROW = "fijlrtI.,:;'()[]/- "
LEADING = 12
_PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")


def width(text, size=10):
    return sum(0.3 if letter in NARROW else 0.55 for letter in text) * size


def show(text, x, y, size=10, font="Prose", matrix="1 0 0 1"):
    codes = text if isinstance(text, bytes) else text.encode("cp1252")
    return f"BT /{font} {size} Tf {matrix} {x:.2f} {800 - y:.2f} Tm <{codes.hex()}> Tj ET\n"


def wrap(text, room, indent=0):
    lines = []
    for word in text.split():
        if lines and width(f"{lines[-1]} {word}") <= room - indent * (len(lines) == 1):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def column(lines, x=70, y=120, **options):
    return [show(line, x, y + LEADING * number, **options) for number, line in enumerate(lines) if line]


def page_of(text):
    return column(wrap(text, 460))


def _font(name, widths, more=""):
    widths = " ".join(map(str, widths))
    return f"<</Type/Font/Subtype/Type1/BaseFont/{name}/FirstChar 0/LastChar 255/Widths[{widths}]{more}>>"


def _rc4(key, data):
    state, j = list(range(256)), 0
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    out, i, j = bytearray(), 0, 0
    for byte in data:
        i = (i + 1) % 256
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        out.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(out)


def pdf(*pages, info="", mapping=None, password=None, permissions=-4, xmp="", filters=""):
    """Each page is a list of operators. In the font `Mapped`, `mapping` gives the text of each code.

    The font `Unmapped` names no characters, and `/Picture Do` draws an image.
    """
    key = None
    if password is not None:
        seed = (password + _PADDING)[:32] + bytes(32) + permissions.to_bytes(4, "little", signed=True) + b"id"
        key = hashlib.md5(seed).digest()[:5]
    objects = []

    def add(dictionary, stream=None):
        number = len(objects) + 1
        if stream is None:
            objects.append(dictionary.encode())
        else:
            if key:
                stream = _rc4(hashlib.md5(key + number.to_bytes(5, "little")).digest()[:10], stream)
            objects.append(
                f"<<{dictionary}/Length {len(stream)}>>stream\n".encode() + stream + b"\nendstream"
            )
        return f"{number} 0 R"

    root, tree = add("<</Type/Catalog/Pages 2 0 R>>"), add("")
    widths = [round(100 * width(chr(code))) for code in range(256)]
    pairs = [f"<{code:02x}> <{text.encode('utf-16-be').hex()}>" for code, text in (mapping or {}).items()]
    to_unicode = add("", f"begincmap {len(pairs)} beginbfchar {' '.join(pairs)} endbfchar endcmap".encode())
    nameless = "".join(f"/g{code}" for code in range(256))
    fonts = {
        "Prose": _font("Helvetica", widths, "/Encoding/WinAnsiEncoding"),
        "Code": _font("Courier", [600] * 256, "/Encoding/WinAnsiEncoding"),
        "Mapped": _font("Helvetica", widths, f"/Encoding/WinAnsiEncoding/ToUnicode {to_unicode}"),
        "Unmapped": _font("Nameless", widths, f"/Encoding<</Differences[0{nameless}]>>"),
    }
    picture = add("/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8", b"\x80")
    named = "".join(f"/{name} {add(font)}" for name, font in fonts.items())
    resources = add(f"<</Font<<{named}>>/XObject<</Picture {picture}>>>>")
    kids = []
    for page in pages:
        contents = add(filters, page if isinstance(page, bytes) else "".join(page).encode())
        kids.append(add(f"<</Type/Page/Parent {tree}/Resources {resources}/Contents {contents}>>"))
    objects[1] = f"<</Type/Pages/MediaBox[0 0 600 800]/Count {len(kids)}/Kids[{' '.join(kids)}]>>".encode()
    add("/Type/Metadata/Subtype/XML", xmp.encode())
    trailer = f"/Root {root}/Info {add(f'<<{info}>>')}/ID[(id)(id)]"
    if key:
        checks = f"/O<{bytes(32).hex()}>/U<{_rc4(key, _PADDING).hex()}>"
        trailer += f"/Encrypt {add(f'<</Filter/Standard/V 1/R 2/P {permissions}{checks}>>')}"
    out, index = bytearray(b"%PDF-1.4\n"), f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(out):010d} 00000 n \n"
        out += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    end = f"trailer\n<</Size {len(objects) + 1}{trailer}>>\nstartxref\n{len(out)}\n%%EOF\n"
    return bytes(out) + (index + end).encode()


def epub(chapters, spine=None, metadata="", **other_files):
    """`chapters` maps names to the markup of their bodies. One named "nav" is the table of contents."""
    items = "".join(
        f'<item id="{name}" href="text/{name}%20.xhtml" media-type="application/xhtml+xml"'
        + (' properties="nav"/>' if name == "nav" else "/>")
        for name in chapters
    )
    references = "".join(f'<itemref idref="{name}"/>' for name in spine or chapters)
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
        '<rootfiles><rootfile full-path="book/package.opf"/></rootfiles></container>',
        "book/package.opf": '<package xmlns="http://www.idpf.org/2007/opf">'
        f'<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">{metadata}</metadata>'
        f"<manifest>{items}</manifest><spine>{references}</spine></package>",
        **{f"META-INF/{name}.xml": content for name, content in other_files.items()},
    }
    for name, body in chapters.items():
        if body is not None:
            files[f"book/text/{name} .xhtml"] = f"<html><head><title/></head><body>{body}</body></html>"
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in files.items():
            book.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return out.getvalue()
