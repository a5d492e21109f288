"""Over HTTPS, the token goes only to a server whose certificate is trusted."""

import shutil
import ssl
import subprocess

import pytest
from stand_in_canvas import TOKEN

from grader.errors import GraderError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate"),
]


@pytest.fixture
def tls(tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*making.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def test_nothing_is_sent_until_it_is_trusted(canvas, instructor, ada, tmp_path, monkeypatch, waits):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(GraderError, match=r"certificate of 127\.0\.0\.1 is not trusted"):
        instructor.pull()
    assert not canvas.requests and not waits

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    instructor.grade()
    instructor.push()
    assert (ada.entered, len(ada.comments)) == (10, 1)
    assert canvas.store.requests and not canvas.store.heard(TOKEN)
