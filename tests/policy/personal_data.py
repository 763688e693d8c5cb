"""Texts that redaction hides, with what it makes of them."""

HIDDEN = {
    "[phone]": [
        *("13812345678", "138 1234 5678", "138-1234-5678", "+86 138 1234 5678", "8613812345678"),
        *("１３８１２３４５６７８", "010-12345678", "(0755) 8888 6666", "(415) 555-0132", "415.555.0132"),
        *("+1 (415) 555-0132", "+44 20 7946 0958", "020 7946 0958", "138\u00a01234\u00a05678"),
    ],
    "[e-mail]": ["li.na+shop@example.com.cn", "josé@example.org", "13812345678@example.com"],
    "[id number]": ["11010519491231002X", "110105 19491231 002x", "110105491231002", "078-05-1120"],
    "[card number]": [
        *("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"),
        *("6222 0212 3456 7890 123", "6222021234567890123", "4111 1111 1111 1111 737"),
    ],
    "[key]": [
        *("sk-proj-" + "aB3" * 9, "AKIA" + "Q7" * 8, "aoc_" + "x-Y_" * 9, "eyJhbGciOiJub25lIn0.e30.c2ln"),
        "-----BEGIN RSA PRIVATE KEY-----\nMIIB\nAAAA\n-----END RSA PRIVATE KEY-----",
    ],
    "[redacted]": ["EMP-004211"],
}
FIELDS = {
    'got {"shipping_address": "1 Elm St, Leeds", "n": 2}': 'got {"shipping_address": [redacted], "n": 2}',
    "got {'address': {'city': 'Leeds', 'at': [1]}, 'n': 2}": "got {'address': [redacted], 'n': 2}",
    'ship(billingAddress="1 Elm St", n=2)': "ship(billingAddress=[redacted], n=2)",
    "**Address:** 1 Elm St, Leeds\nThanks": "**Address:** [redacted]\nThanks",
    "收货地址：北京市朝阳区建国路88号。谢谢": "收货地址：[redacted]。谢谢",
    "Date of birth: 1 May 1990": "Date of birth: [redacted]",
    "工号：A17 在岗": "工号：[redacted] 在岗",
    "Authorization Bearer abcdefgh12345678": "Authorization Bearer [key]",
    r"'a\n13812345678 \u8bdd13812345678\nli@example.com'": r"'a\n[phone] \u8bdd[phone]\n[e-mail]'",
}
