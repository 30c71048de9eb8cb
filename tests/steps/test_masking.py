import pyarrow as pa
import pytest

from webtext.pipeline.steps.private_data import mask

EMAIL, IPV4, IPV6 = "email@example.com", "192.0.2.1", "2001:db8::1"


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
        ("Contact...{}", "jo@firm.com", EMAIL),
        ("Write to {}", "anna@np.edu.sg", EMAIL),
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
        ("Try {}", "8.8.8.8", IPV4),
        ("{0}-{0}, {0}/24", "81.2.69.142", IPV4),
        ("if host == {}:", "81.2.69.142", IPV4),
        ("blocked ip-{}", "81.2.69.142", IPV4),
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
        "It costs 1.234.567.890 or 12.500.000.000 lira",
        f"{EMAIL} {IPV4} {IPV6}",
    ],
)
def test_look_alikes_stay(text):
    assert masked(text) == text


def test_columns_keep_their_type_and_nulls():
    column = pa.chunked_array([["a", None], [], ["jo@firm.com"]], pa.large_string())
    assert mask(column).equals(pa.array(["a", None, EMAIL], pa.large_string()))
    assert len(mask(pa.chunked_array([], pa.string()))) == 0
