import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from synthony_eval import InputError, load_table, profile
from synthony_eval.synthesis.tables.catalogue import read_catalogue

CONTENT = b"1,2020-01-01,7\n2,2020-01-02,?\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(self.server.length or len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves the one table of the working directory's catalogue."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body, server.length = 0, 200, CONTENT, None
        entry = {
            "file": "tiny.csv",
            "url": f"http://127.0.0.1:{server.server_port}/tiny.data",
            "sha256": hashlib.sha256(CONTENT).hexdigest(),
            "credit": "made up",
            "licence": "none",
            "format": "csv",
            "columns": ["id", "day", "size"],
            "na_values": ["?"],
        }
        Path("registry").mkdir()
        Path("registry/tables.yaml").write_text(yaml.safe_dump({"tables": {"tiny": entry}}))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def cached_files():
    return [path for path in Path("cache").rglob("*") if path.is_file()]


def test_a_table_is_downloaded_once(server):
    assert load_table("tiny").frame.equals(load_table("tiny").frame)
    assert server.requests == 1


def test_a_catalogued_table_is_typed_by_its_entry_alone(server):
    assert load_table("tiny").kinds == {"id": "numeric", "day": "categorical", "size": "numeric"}


def test_a_damaged_cache_is_downloaded_again(server):
    load_table("tiny")
    (cached,) = cached_files()
    cached.write_bytes(CONTENT[:9])
    assert len(load_table("tiny").frame) == 2
    assert cached.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "HTTP 404"),
        ({"body": b"<html>Sign in</html>"}, "did not send the catalogued file"),
        ({"length": 1000}, "Cannot download"),
    ],
)
def test_a_bad_download_is_explained_and_not_kept(server, fault, cause):
    vars(server).update(fault)
    with pytest.raises(InputError, match=f"{cause}.*--data-dir"):
        load_table("tiny")
    assert not cached_files()


def test_a_data_folder_is_checked_and_nothing_is_downloaded(server, tmp_path):
    with pytest.raises(InputError, match="leave out --data-dir"):
        load_table("tiny", data_dir=tmp_path)
    Path("tiny.csv").write_bytes(CONTENT + b"3,2020-01-03,1\n")
    with pytest.raises(InputError, match="not the catalogued file"):
        load_table("tiny", data_dir=tmp_path)
    Path("tiny.csv").write_bytes(CONTENT)
    assert len(load_table("tiny", data_dir=tmp_path).frame) == 2
    assert server.requests == 0


def test_the_catalogue_credits_every_table():
    entries = read_catalogue().values()
    assert len({entry.sha256 for entry in entries}) == len(entries) == 140
    assert sum(entry.group == "paper" for entry in entries) == 7
    assert all(entry.credit and entry.target and "https://" in entry.url for entry in entries)


@pytest.mark.slow
def test_every_table_reads_as_its_manifest_describes(shared):
    for listed in json.loads((shared / "tables" / "manifest.json").read_text()):
        name = listed["name"]
        table = load_table(name, data_dir=shared / "tables")
        stress = profile(table).stress
        assert table.frame.shape == (listed["rows"], listed["cols"]), name
        assert stress["skew"].value == pytest.approx(listed["max_abs_skew"], abs=1e-3), name
        assert stress["cardinality"].value == listed["max_categorical_levels"], name
        missing = table.frame.isna()
        assert missing.mean(axis=None) == pytest.approx(listed["missing_share"], abs=1e-6), name
        assert missing[table.target].sum() == listed["target_missing"], name
        is_classified = table.kinds[table.target] == "categorical"
        assert is_classified == (listed["task"] == "classification"), name
        assert not table.columns("date", "identifier"), name


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'abalone'"):
        load_table("abalon")


def test_an_arff_entry_is_read_by_its_own_header(tmp_path):
    content = b"@relation t\n@attribute n real\n@attribute c {1,2}\n@data\n1.5,1\n?,2\n-9,2\n"
    entry = {"file": "t.arff", "url": "unused", "credit": "made up", "licence": "none"}
    entry |= {"sha256": hashlib.sha256(content).hexdigest(), "format": "arff", "na_values": ["-9"]}
    Path("t.arff").write_bytes(content)
    Path("registry").mkdir()
    Path("registry/tables.yaml").write_text(yaml.safe_dump({"tables": {"t": entry}}))
    table = load_table("t", data_dir=tmp_path)
    assert table.kinds == {"n": "numeric", "c": "categorical"}
    assert table.frame.n.dropna().tolist() == [1.5]
