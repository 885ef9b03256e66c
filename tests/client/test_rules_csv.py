"""Reading rules from CSV as spreadsheets save it, and writing them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regio
from regio.evaluation.retrieval import compute_retrieval_metrics
from regio.rules import Rule
from regio.rules_csv import read_rules, write_rules

RULES = [Rule("snow", "polar bear", 0.25), Rule("sky", "café", 1)]


@pytest.mark.parametrize(
    "text",
    [
        "class_a,class_b,consistency\nsnow,polar bear,0.25\nsky,café,1\n",
        "Class A;Class B;CONSISTENCY\r\nsnow;polar bear;0,25\r\nsky;café;1,0\r\n",
        "Our rules, 2026;;\n;;\nclass_a;class_b;consistency\nsnow;polar bear;25%\n;;\nsky;café;1\n",
        'note,consistency,class_a,class_b\nx,"0,25", snow ,polar\xa0bear\n,1,sky,café\n',
        "sep=;\nclass_a;class_b;consistency\nsnow;polar bear;,25\nsky;café;1",
        "snow\tpolar bear\t.25\nsky\tcafé\t1\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_rules_are_read_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "rules.csv").write_bytes(text.encode(encoding))
    assert read_rules(tmp_path / "rules.csv") == RULES


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"class_a,class_b,consistency\nsnow,sky,0,5\n", "line 2: it has more cells"),
        (b"class_a,class_b,consistency,origin\nsnow,sky,0,5\n", "line 2: .*quote"),
        (b"class_a,class_b,consistency\nsnow,sky,5\n", "line 2: the consistency '5'"),
        (b"class_a,class_b,consistency\nsnow,sky\n", "line 2: a rule needs"),
        (b"class_a,class_b,consistency\na,b,0\nB,A,1\n", "lines 2 and 3"),
        (b"one,two\nsnow,sky\n", "no header"),
        (b"PK\3\4\0\0", "not text"),
    ],
)
def test_invalid_csv_error_states_cause(tmp_path, data, message):
    (tmp_path / "rules.csv").write_bytes(data)
    with pytest.raises(regio.InvalidError, match=message):
        read_rules(tmp_path / "rules.csv")


@given(st.text("=+-@'\";,ab1", min_size=1), st.floats(0, 1))
def test_exported_rules_escape_formulas_and_round_trip(tmp_path_factory, name, value):
    output, rule = io.StringIO(), Rule(name, "other", value)
    write_rules([rule], output)
    assert list(csv.reader(io.StringIO(output.getvalue())))[1][0][0] not in "=+-@"
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_text(output.getvalue())
    assert read_rules(path) == [rule]


def test_precision_and_recall_follow_equations_5_1_and_5_2():
    metrics = compute_retrieval_metrics([True, False, True, False], relevant_count=4, ks=[2, 3])
    assert metrics.precision == {2: 1 / 2, 3: 2 / 3}
    assert metrics.mean_average_precision == pytest.approx((1 + 2 / 3) / 4)
    assert metrics.curve == pytest.approx([1, 1, 1, 2 / 3, 2 / 3, 2 / 3, 0, 0, 0, 0, 0])
