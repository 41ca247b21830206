"""`kernlake.sql` against the real binary."""

import pickle
import shutil
import tempfile
from datetime import datetime, timezone
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kernlake

SAMPLE = Path(__file__).parents[2] / "fixtures" / "sample"
HOSTS = "SELECT DISTINCT host FROM runs ORDER BY 1"
ALL_HOSTS = ["A100_lab", "H100_cloud", "RTX4090_desk"]
PRICES = {"host": ["A100_lab", "H100_cloud"], "dollars": [1.5, 4.25]}
NESTED = "(SELECT source, array_agg(struct(host, mode)) FROM runs GROUP BY 1)"
PRICED_HOSTS = "SELECT DISTINCT host, dollars FROM runs JOIN prices USING (host) ORDER BY 1"


@pytest.fixture(scope="module")
def lake(tmp_path_factory, ingest):
    """The sample, and then a revision without RTX4090_desk."""
    folder = tmp_path_factory.mktemp("with spaces é")
    tree = shutil.copytree(SAMPLE, folder / "tree")
    ingest(tree, folder / "lake", "--observed-at=2026-01-15T12:00:00Z")
    shutil.rmtree(tree / "results" / "timing" / "RTX4090_desk")
    ingest(tree, folder / "lake", "--observed-at=2026-02-15T12:00:00Z")
    return folder / "lake"


def hosts(**options):
    return kernlake.sql(HOSTS, **options)["host"].to_pylist()


def test_values_keep_their_types(lake):
    query = "SELECT host, problem_id, 0.1 + 0.2 AS sum, observed_at, torch FROM runs, (SELECT NULL AS torch)"
    table = kernlake.sql(f"{query} ORDER BY 1, 2 LIMIT 1", dataset=lake)
    observed_at = datetime(2026, 2, 15, 12, tzinfo=timezone.utc)
    assert isinstance(table, pa.Table)
    assert table.to_pylist() == [
        {"host": "A100_lab", "problem_id": 1, "sum": 0.1 + 0.2, "observed_at": observed_at, "torch": None}
    ]


@pytest.mark.parametrize("name", ["runs", "revisions", "speedups", "files", NESTED])
def test_pyarrow_pandas_and_polars_can_work_on_a_result(lake, name):
    table = kernlake.sql(f"SELECT * FROM {name}", dataset=lake)
    assert table.num_rows > 0
    assert table.sort_by("source").shape == table.to_pandas().shape == pl.DataFrame(table).shape


def test_an_empty_result_has_its_columns(lake):
    table = kernlake.sql("SELECT host, mean_ms FROM runs WHERE false", dataset=lake)
    assert (table.num_rows, table.column_names) == (0, ["host", "mean_ms"])


def test_a_result_of_many_batches_is_whole(lake):
    table = kernlake.sql("SELECT * FROM range(200000) ORDER BY 1", dataset=lake)
    assert table.column(0).to_pylist() == list(range(200_000))


@pytest.mark.parametrize("start", ["-- a comment\n", "--help\n", "/* é */", " " * 300_000], ids=len)
def test_a_query_may_start_with_anything_and_be_long(lake, start):
    assert kernlake.sql(f"{start}SELECT 'ü' AS text", dataset=lake).to_pylist() == [{"text": "ü"}]


def test_a_single_dash_reaches_the_sql_parser(lake):
    with pytest.raises(kernlake.KernlakeError, match="found: -"):
        kernlake.sql("-v", dataset=lake)


def test_the_dataset_is_the_argument_then_the_variable_then_lake(lake, monkeypatch):
    Path("lake").symlink_to(lake)
    assert hosts() == ALL_HOSTS[:2]
    monkeypatch.setenv("KERNLAKE_DATASET", "elsewhere")
    with pytest.raises(kernlake.KernlakeError, match="elsewhere"):
        hosts()
    Path("-dashed").symlink_to(lake)
    assert hosts(dataset="-dashed") == ALL_HOSTS[:2]


@pytest.mark.parametrize("option", [{"latest": True}, {"revision": "2026-01-31"}, {"snapshot": 1}], ids=str)
def test_history_brings_a_vanished_host_back(lake, option):
    assert hosts(dataset=lake, **option) == ALL_HOSTS


def test_the_minimum_effect_changes_verdicts(lake):
    query = "SELECT count(*) AS slower FROM speedups WHERE verdict = 'slower'"
    usual, wide = (
        kernlake.sql(query, dataset=lake, min_effect=effect)[0][0].as_py() for effect in (None, 0.5)
    )
    assert wide < usual


@pytest.mark.parametrize(
    "frame",
    [
        pa.table(PRICES),
        pa.record_batch(PRICES),
        pd.DataFrame(PRICES),
        pd.DataFrame(PRICES).set_index("host"),
        pd.DataFrame(PRICES).astype({"host": "category"}),
        pl.DataFrame(PRICES),
        pl.DataFrame(PRICES, schema_overrides={"host": pl.Categorical}),
    ],
    ids=["table", "batch", "pandas", "pandas index", "pandas category", "polars", "polars category"],
)
def test_a_frame_can_be_joined(lake, frame):
    assert kernlake.sql(PRICED_HOSTS, dataset=lake, tables={"prices": frame}).to_pydict() == PRICES


def test_files_can_be_joined(lake):
    pd.DataFrame(PRICES).to_csv("a=b.csv", index=False)
    pd.DataFrame(PRICES).to_json("prices.jsonl", orient="records", lines=True)
    pq.write_table(pa.table(PRICES), "prices.parquet")
    for path in ["a=b.csv", Path("prices.jsonl"), Path("prices.parquet")]:
        assert kernlake.sql(PRICED_HOSTS, dataset=lake, tables={"prices": path}).to_pydict() == PRICES


def test_several_frames_stay_apart_and_may_be_empty(lake):
    tables = {"two": pa.table(PRICES), "zero": pa.table(PRICES).slice(0, 0)}
    query = "SELECT (SELECT count(*) FROM two) AS two, (SELECT count(*) FROM zero) AS zero"
    assert kernlake.sql(query, dataset=lake, tables=tables).to_pylist() == [{"two": 2, "zero": 0}]


@pytest.mark.parametrize(
    ("index", "columns"), [(pd.Index([7, 3]), list(PRICES)), (pd.RangeIndex(2, name="id"), [*PRICES, "id"])]
)
def test_only_a_named_index_is_a_column(lake, index, columns):
    tables = {"prices": pd.DataFrame(PRICES, index=index)}
    assert kernlake.sql("SELECT * FROM prices", dataset=lake, tables=tables).column_names == columns


def test_what_is_no_table_is_refused(lake):
    with pytest.raises(TypeError, match="'prices' is a LazyFrame"):
        hosts(dataset=lake, tables={"prices": pl.LazyFrame(PRICES)})
    with pytest.raises(ValueError, match="'a=b'"):
        hosts(dataset=lake, tables={"a=b": pa.table(PRICES)})


def test_frames_leave_no_files_behind(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    hosts(dataset=lake, tables={"prices": pa.table(PRICES)})
    with pytest.raises(kernlake.KernlakeError, match="runs already"):
        hosts(dataset=lake, tables={"runs": pa.table(PRICES)})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("query", "options", "exit_code", "words"),
    [
        ("SELECT hots FROM runs", {}, 1, "hots"),
        ("SELECT 1 / (value - 99999) FROM range(100000)", {}, 1, "zero"),
        ("SELECT 1; SELECT 2", {}, 1, "2 statements"),
        (HOSTS, {"snapshot": 99}, 1, "99"),
        ("", {}, 2, "empty"),
        (HOSTS, {"latest": True, "revision": "2026-01-31"}, 2, "--latest"),
        (HOSTS, {"memory_limit": "plenty"}, 2, "512MiB"),
    ],
)
def test_an_error_has_the_message_and_the_exit_code(lake, query, options, exit_code, words):
    with pytest.raises(kernlake.KernlakeError, match=words) as raised:
        kernlake.sql(query, dataset=lake, **options)
    assert not str(raised.value).startswith("error")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.exit_code, str(copy)) == (exit_code, raised.value.message)


def test_a_notice_is_a_warning_at_the_callers_line(lake):
    with pytest.warns(kernlake.KernlakeWarning, match="--latest") as warned:
        table = kernlake.sql("SELECT * FROM speedups WHERE host = 'RTX4090_desk'", dataset=lake)
    assert table.num_rows == 0
    assert [warning.filename for warning in warned] == [__file__]
