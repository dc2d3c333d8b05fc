"""The downloader and its example, against a server on this computer."""

import io
import runpy
import socket
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from factorsieve import InputError
from factorsieve_adapters import french, read_panel
from factorsieve_adapters.french import download_french
from markets import returns_table

INDUSTRIES = "49_Industry_Portfolios"


def published(table, title=""):
    text = (100 * table).rename_axis(None).to_csv(date_format="%Y%m", float_format="%7.2f")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        preamble = "This file was created using a made-up CRSP database."
        archive.writestr("a.csv", f"{preamble}\n\n{title}\n{text}")
    return content.getvalue()


@pytest.fixture
def library(tmp_path, monkeypatch):
    table = returns_table(8, 40)
    factors = returns_table(3, 40, seed=1).set_axis(["Mkt-RF", "SMB", "HML"], axis=1)
    files = {
        INDUSTRIES: published(table, "Average Value Weighted Returns -- Monthly"),
        "F-F_Research_Data_Factors": published(factors.assign(RF=0.002)),
    }
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(name := self.path[1:].removesuffix("_CSV.zip"))
            self.send_response(200 if name in files else 404)
            self.end_headers()
            self.wfile.write(files.get(name, b""))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(french, "user_cache_path", lambda name: tmp_path / name)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}", files=files, asked=asked
        )
        server.shutdown()


def test_a_file_is_fetched_once(library, tmp_path):
    path = download_french(INDUSTRIES, base_url=library.url)
    assert download_french(INDUSTRIES, base_url=library.url) == path
    assert library.asked == [INDUSTRIES]
    assert path.is_relative_to(tmp_path / "factorsieve")
    assert read_panel(path, kind="returns").returns.shape == (40, 8)


def test_a_failed_download_leaves_the_kept_file_whole(library):
    path = download_french(INDUSTRIES, base_url=library.url)
    whole = path.read_bytes()
    library.files[INDUSTRIES] = whole[:200]
    with pytest.raises(InputError, match="did not send a zip"):
        download_french(INDUSTRIES, base_url=library.url, refresh=True)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], whole)


def test_failures_name_their_cause(library):
    with pytest.raises(InputError, match="answered 404"):
        download_french("48_Industries", base_url=library.url)
    with pytest.raises(InputError, match="not a name"):
        download_french("a/b", base_url=library.url)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot be fetched.*save it as"):
            download_french(INDUSTRIES, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_the_example_prints_its_table(library, monkeypatch, capsys):
    script = str(Path(__file__).parents[2] / "examples" / "french_portfolios.py")
    options = ["--base-url", library.url, "--start", "2003-01", "--window", "36"]
    monkeypatch.setattr(sys, "argv", [script, *options])
    runpy.run_path(script, run_name="__main__")
    rows = {
        line.split()[0]: line.split()[1:] for line in capsys.readouterr().out.splitlines() if line
    }
    for name in ("asymmetric_ae", "pca", "observed", "equal_weight"):
        assert len(rows[name]) == 6
        assert float(rows[name][0].rstrip("*")) > 0
