import random
import string
from functools import reduce

import pyarrow as pa
import pytest

from webtext.pipeline.common.url_secrets import mask_url
from webtext.pipeline.stages.filter.masking import mask_private_data
from webtext.pipeline.stages.filter.private_data import KEY_BLOCK, WITHIN_A_LINE, mask

EMAIL, IPV4, IPV6 = "email@example.com", "192.0.2.1", "2001:db8::1"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


def draw(length, signs=string.ascii_letters + string.digits):
    """Keys are put together here, so that no scanner finds one in this file."""
    return "".join(random.Random(length).choices(signs, k=length))


def masked(text):
    return mask(pa.array([text]))[0].as_py()


@pytest.mark.parametrize(
    ("template", "address", "stand_in"),
    [
        ("Write to {}.", "jo.doe+news@mail.uni.ac.uk", EMAIL),
        ("<{0}>, '{0}',{0};{0}", "o'neil@firm.ie", EMAIL),
        ("mailto:{}?subject=Hi", "JO@FIRM.COM", EMAIL),
        ("{}", "josé@bücher.de", EMAIL),
        ("連絡は{}まで", "taro@firm.co.jp", EMAIL),
        ("연락처{}으로", "min＠firm.kr", EMAIL),
        ("https://site.org/?to={}&x=1", "jo%40firm.com", EMAIL),
        ("Ask me--{0}--or \\U0001F600{0}", "jo-ann@firm.com", EMAIL),
        ("Contact...{}", "jo@firm.com", EMAIL),
        ("Write to {}", "anna@np.edu.sg", EMAIL),
        (r"to:\n{0}\t{0}\r\n{0}\\n{0}\n", "tools@firm.org", EMAIL),
        (r"\u003c{0}\u003e \x3c{0} \u201c{0} \033[1;31m{0}", "jo@firm.com", EMAIL),
        ("?to=mailto%3A{0}&body=Ask%20{0}", "jo%2Bnews%40firm.com", EMAIL),
        ("u'{0}', b'{0}'", "jo@firm.com", EMAIL),
        ("Ask {}", r"jos\u00e9.garc\u00eda\u0040firm.com", EMAIL),
        ("Ask {}", r"jo\_doe\@firm.com", EMAIL),
        ("{0}.Children {0}.It {0}.children {0}.Test {0}.Service", "visits@firm.org", EMAIL),
        ("{0}Children {0}Спасибо {0}.Visit.Us", "jo@mail.firm.co.uk", EMAIL),
        ("{0}.txt", "jo@firm.com", EMAIL),
        ("Ask {}", "Jo@ee.Stanford.Edu", EMAIL),
        ("Ask {}", "jo@mail.corp.intranet", EMAIL),
        ("Ask {}", "иван@почта.рф", EMAIL),
        (r"hosts:\n{0}\t{0}%20{0}\u003c{0}", "81.2.69.142", IPV4),
        (r"hosts:\n{}", "2a00:1450:4001:81b::200e", IPV6),
        ("Blocked the IP {} euros later", "93.184.216.134", IPV4),
        ("{0} is down, and so is {0},80 and {0} France", "93.184.216.134", IPV4),
        ("Seen at {} port 22", "23.12.4.19", IPV4),
        ("Failed login from {} at noon", "18.20.3.4", IPV4),
        ("Posted by Anonymous ({})", "24.7.88.201", IPV4),
        ("User {} edited this page", "12.4.200.17", IPV4),
        ("IPアドレスは{}です", "23.12.4.19", IPV4),
        ("Server {} is down", "52.0.2.1", IPV4),
        ("It came from {}.", "93.184.216.34", IPV4),
        ("{} - - [01/Jan]", "151.101.1.69", IPV4),
        ("http://{}:8080/", "23.1.2.3", IPV4),
        ("The server at {} is down", "1.2.3.4", IPV4),
        ("\nFirst\r\n{0}\n\n{0}\n", "81.2.69.142", IPV4),
        ("ssh-keygen -C {}", "jo@firm.com", EMAIL),
        ("{0}: hello, {0}:hunter2", "jo@firm.com", EMAIL),
        ("Ask {}", "djm@openssh.com", EMAIL),
        ("Ask {}", "jo@notexample.com", EMAIL),
        ("smtp://{}:password@mail.firm.com", "jo%40firm.com", EMAIL),
        ("{0}-{0}, {0}/24", "81.2.69.142", IPV4),
        ("if host == {}:", "81.2.69.142", IPV4),
        ("blocked ip-{}", "81.2.69.142", IPV4),
        ("{}.in-addr.arpa", "10.69.2.81", IPV4),
        ("{}-static", "81.2.69.142", IPV4),
        ("アドレスは{}です", "81.2.69.142", IPV4),
        ("root@{}", "81.2.69.142", IPV4),
        ("From {}.", "2a00:1450:4001:81b::200e", IPV6),
        ("[{}]:443", "2606:2800:220:1:248:1893:25C8:1946", IPV6),
        ("addr:{}", "2606:4700::1111", IPV6),
    ],
)
def test_addresses_are_masked(template, address, stand_in):
    assert masked(template.format(address)) == template.format(stand_in)


@pytest.mark.parametrize(
    "text",
    [
        "Follow @jo, @jo.bsky.social or @jo@mastodon.social",
        "@app.route('/')\n@pytest.mark.slow\ndef f(x): return x@self.weight + a @ b.T",
        "npm install react@18.2.0 @types/node@20.1.0 lodash@latest vue@3.0.0-beta.rc",
        "logo@2x.png, git@github.com:name/repo.git, getty@tty1.service, https://medium.com/@jo.doe",
        "version 1.2.3.4, v4.18.0.305, Version: 2.6.32.71, 1.2.3.4.5, Chrome/120.0.0.0",
        "Firefox 2.0.0.11 and Linux 2.6.32.5",
        "Firefox 52.0.2.1, Flash Player 32.0.0.171, driver 31.0.15.179, fixed in 4.4.0.116",
        "Login broke when we upgraded from 2.1.0.4",
        "y = a@b.transpose() for 1.200.000.000 rows",
        "The server runs version 5.4.1.2",
        "Chrome 49.0.2623.112, opencv-python==4.8.0.76, libfoo-1.2.3.40, 3.1.4.59-2ubuntu1",
        "6.2.1.1. Setting up the server\n\n34.5.1.4. Cursors\nServer: openresty/1.9.7.1\n",
        "127.0.0.1 10.1.2.3 192.168.1.100 172.16.0.99 255.255.255.0 224.0.0.251 0.0.0.0 999.1.1.1",
        "fe80::1 ::1 2001:db8::8a2e at 2020:10:15 12:30:45, std::vector, 2024:01:02:03",
        "git 2.20.1.155.g426c96fcdb, the network 128.1.0.0/16, 1.0.0.127.in-addr.arpa, jo@domain.tld",
        r"\n@app.route('/')\n@jo@mastodon.social, '%s@firm.com' % name, gate@example.org.Children",
        "costó 1.200.150.100 pesos, R$ 45.120.200.150, 2.100.200.250,50 € y 1.210.193.122 de habitantes",
        "It costs 1.234.567.890 or 12.500.000.000 lira",
        f"{EMAIL} {IPV4} {IPV6}",
        "scp a user@host.local:/path, rabbit@gate.local, deploy@firm.com:~/site, hg@firm.com:jo/repo.git",
        "ssh -p 22 -v jo@shell.firm.com, or ftp://anonymous@ftp.firm.com/pub",
        "Ciphers aes256-gcm@openssh.com,curve25519-sha256@libssh.org,zlib@openssh.com",
        "gate@example.org, Jo@Mail.Example.COM, a@b.test, root@localhost.localdomain",
        "DNS servers 8.8.8.8, 1.1.1.1:53, 208.67.222.222 and 2001:4860:4860:0:0:0:0:8888",
        "The server's certificate has 2.5.29.37, 1.3.101.112, 1.3.6.1.5.5.7.3.1 and OID 1.2.250.1",
        "postgres://user:password@host/db, https://u:${TOKEN}@firm.com, amqp://u:<your password>@firm.com",
        "http://host:8080/@jo, http://[::1]:80/a@b",
        f"/items?token=abc&page=2, '?api_key=' + key, https://a.org/watch?list={draw(32)}",
        "/login?password=PASSWORD_HERE&x=1, ?api_key=YOUR_API_KEY_HERE",
        "sk-learn-is-a-library-for-machine-learning-in-python, hf_hub_download, ASIAN, npm_config_registry",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE, ghp_" + "x" * 36,
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
        f"It starts with {BEGIN} and ends with {END}.\n{BEGIN}\n...\n{END}",
        f"-----BEGIN PUBLIC KEY-----\n{draw(64)}\n-----END PUBLIC KEY-----",
    ],
)
def test_look_alikes_stay(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "token",
    [
        "AKIA" + draw(16, string.ascii_uppercase + "234567"),
        "AIza" + draw(35),
        "ghp_" + draw(36),
        f"github_pat_{draw(22)}_{draw(59)}",
        "glpat-" + draw(20),
        "hf_" + draw(34),
        "sk-" + draw(48),
        f"sk-proj-{draw(40)}_{draw(60)}",
        f"sk-ant-api03-{draw(93)}AA",
        "sk_live_" + draw(24),
        f"xoxb-{draw(12, string.digits)}-{draw(13, string.digits)}-{draw(24)}",
        f"SG.{draw(22)}.{draw(43)}",
        f"eyJ{draw(33)}.eyJ{draw(70)}.{draw(43)}",
    ],
    ids=lambda token: token[:4],
)
def test_tokens_are_masked(token):
    template = (
        'Use {0}.\n-{0}\n__{0} \\U0001F511{0}\nKEY="{0}" https://{0}@github.com/a ?t%3D{0} キーは{0}です'
    )
    assert masked(template.format(token)) == template.format("REDACTED")
    assert mask_url(f"https://a.org/files/{token}/a?x=1") == "https://a.org/files/MASKED/a?x=1"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://logger:{}@db.internal/tides", "changeme"),
        ("(mongodb+srv://app:{}@cluster0.firm.net/db?x=1)", "p@ss:w#rd"),
        ("redis://:{}@10.0.0.1:6379", "12345"),
        ("jdbc:mysql://db/app?user=jo&password={}&ssl=true", "hunter2"),
        ("See https://a.org/f?id=7&amp;X-Amz-Signature={}.", draw(64)),
        ("https://api.telegram.org/bot{}/getMe", f"{draw(10, string.digits)}:{draw(35)}"),
        (r'"curl \"https://a.org/?token={0}\" -v\nhttps://a.org/?x=1\u0026sig={0}\nNext"', draw(30) + "1"),
        (
            "[https://a.org/?token={0}] **https://a.org/?token={0}** “?token={0}” ?token={0}です",
            draw(30) + "1",
        ),
        (r'"db?password={0}\" or db?pwd={0}\n"', "hunter2"),
        (r"postgres:\/\/logger:{}@db.internal\/tides", "changeme"),
        (r"{{\"SecretAccessKey\": \"{}\"}}", draw(19) + r"\/" + draw(20)),
        (r"{{\"Authorization\": \"Bearer {}\"}}", draw(40) + "1"),
        (r"a\t{0}\u0022{0}\x22{0}", "ghp_" + draw(36)),
        (r"https:\/\/hooks.slack.com\/services\/{}", rf"T{draw(9)}\/B{draw(9)}\/{draw(24)}"),
        ("aws_secret_access_key = {}", draw(39) + "/"),
        ('"SecretAccessKey": "{}",', draw(40)),
        ("AccountName=a;AccountKey={};", draw(86) + "=="),
        ('curl -H "Authorization: Bearer {}"', draw(40) + "1"),
        ("https://hooks.slack.com/services/{}", f"T{draw(9)}/B{draw(9)}/{draw(24)}"),
    ],
    ids=lambda value: value[:12],
)
def test_secrets_with_a_label_are_masked(template, secret):
    assert masked(template.format(secret)) == template.format("REDACTED")


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\n\n", " ", "\\n", "\n    ", "\n> ", '\\n" +\n  "'])
@pytest.mark.parametrize("fields", [[], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0123ABCD"]])
def test_a_private_key_loses_its_body_however_it_is_quoted(joint, fields):
    body = [draw(64), "+" + draw(63), draw(62) + "/a", draw(10) + "=="]
    whole, cut_off = (
        joint.join(["Key:", BEGIN, *fields, *rest, "So on."]) for rest in ([*body, END], body[:3])
    )
    assert masked(whole) == joint.join(["Key:", BEGIN, *fields, "REDACTED", END, "So on."])
    assert masked(cut_off) == joint.join(["Key:", BEGIN, *fields, "REDACTED", "So on."])


def test_the_first_pass_misses_nothing_that_would_be_masked():
    starts = ["AKIA", "sk-", "hf_", "a@b", "a%40b", "a＠b", r"a\u0040b", "?pwd=", "://a:b", "81.2", "2a00:1"]
    pieces = [
        *starts,
        ".69.142",
        ".cd",
        "::1",
        "450:1::",
        "@c",
        " ",
        " ",
        "\n",
        "é",
        draw(16).upper(),
        draw(30),
    ]
    rng = random.Random(0)
    texts = ["x " * rng.randrange(40) + "".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(5000)]
    texts += [
        f"{'x ' * n}{start}\n{draw(64)}" for n in range(40) for start in (BEGIN[5:-5], "Private-Lines: 1")
    ]
    expected = [
        "\n".join(reduce(lambda line, kind: kind.replace(line), WITHIN_A_LINE, line) for line in lines)
        for lines in (KEY_BLOCK.replace(text).split("\n") for text in texts)
    ]
    assert sum(map(str.__ne__, texts, expected)) > 300
    assert mask(pa.array(texts)).to_pylist() == expected


def test_columns_keep_their_type_and_nulls():
    column = pa.chunked_array([["a", None], [], ["jo@firm.com"]], pa.large_string())
    assert mask(column).equals(pa.array(["a", None, EMAIL], pa.large_string()))
    assert len(mask(pa.chunked_array([], pa.string()))) == 0


def test_a_field_is_masked_as_the_text_is_and_a_link_as_the_url_is():
    texts = ["scp to user@host.local:/path", "gate@example.org", "key=" + draw(32), "jo@firm.com", None]
    link = "https://a.org/?sid="
    fields = mask_private_data(pa.table({"text": ["", *texts], "note": [link + draw(32), *texts]}))
    assert fields["note"].to_pylist() == [link + "MASKED", *texts[:3], EMAIL, None]
    assert fields["note"][1:] == fields["text"][1:]
