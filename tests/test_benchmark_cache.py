from benchmarks import _cache
from benchmarks.drosd.cache import Cache


def test_results_are_kept_until_the_code_changes(tmp_path, monkeypatch):
    source, digest = tmp_path / "src" / "rule.py", _cache.code_digest.__wrapped__
    source.parent.mkdir()
    monkeypatch.setattr(_cache, "code_digest", lambda: digest(tmp_path))
    results = []
    for code, fresh in (("length = 1", "first"), ("length = 1", "second"), ("length = 2", "third")):
        source.write_text(code)
        results.append(Cache(tmp_path / "cache" / "runs.jsonl", 60).get("run", lambda fresh=fresh: fresh))
    assert results == ["first", "first", "third"]
