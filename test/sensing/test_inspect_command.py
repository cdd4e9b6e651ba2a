"""``sm-bootstrap inspect`` as text, JSON and a report."""

import json
from dataclasses import replace

from sm_bootstrap import simulate
from sm_bootstrap.logs.csv_writer import write_log


def test_text_json_and_report_show_the_structure(cli, tmp_path):
    chain = simulate(sensors=["pierce_kuipers"]).chain
    odd = "s_<b>$\\x{$"
    names = tuple(odd if name == "s_north" else name for name in chain.channel_names)
    write_log(replace(chain, channel_names=names), tmp_path / "walk.csv")

    text = cli("inspect", "walk.csv", "--report", "walk.html")
    assert text.returncode == 0
    assert all(word in text.stdout for word in ("u_left", "ring", "turn", "travel", "dead", odd))
    page = (tmp_path / "walk.html").read_text()
    assert page.count("<img") == 3 and "s_&lt;b&gt;" in page and "<b>" not in page

    record = json.loads(cli("inspect", "walk.csv", "--json").stdout)
    assert list(map(len, record["groups"])) == [23, 1, 1, 1, 1, 1, 1]
    assert set(record["positions"]) == set(names) and record["rows"] == len(chain)
    assert record["information"]["links"][0]["entropy"]["p_value"] <= 0.05


def test_a_log_that_cannot_be_used_still_has_its_contents_listed(cli, tmp_path):
    (tmp_path / "raw.csv").write_text("first,reading\n1,2\n3,4\n")
    result = cli("inspect", "raw.csv")
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1
    assert "first" in result.stdout and "reading" in result.stdout
