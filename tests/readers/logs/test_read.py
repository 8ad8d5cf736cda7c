import gzip
import json
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from machine import run
from samples import START, L, frame

import nextclick
from nextclick.readers.formats import text_files as text

CLEAN = "session_id,item_id,time\ns1,a,1700000000\ns1,b,1700000030\ns2,a,1700000060\n"
ROWS = [("s1", "a", START), ("s1", "b", START + 30), ("s2", "a", START + 60)]


def rows_of(source, **options):
    found = nextclick.read_clicks(source, **options).to_frame()
    return found.with_columns(pl.col("^time$").dt.epoch("s")).rows()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "log [1].csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return rows_of(tmp_path / "log [1].csv", **options)

    return read


def with_header(header):
    return CLEAN.replace("session_id,item_id,time", header)


RESAVED = {
    "no last line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaced quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Clicks, by day\nDate:,2023-11-14\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("0\n", "0,\n"),
    "names": with_header("SessionId, Product ID ,EVENT_TIMESTAMP"),
    "joined files": CLEAN.replace("s2", "session_id,item_id,time\ns2"),
    "quoted line breaks": CLEAN.replace("0\n", '0,"x,\ny"\n').replace("time", "time,note"),
    "inch marks": CLEAN.replace("0\n", '0,12" pan\n').replace("time", "time,note"),
    "a known layout wins": CLEAN.replace("0\n", "0,x\n").replace("time", "time,sku"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": "\n".join(
        json.dumps(dict(zip(["sid", "sku", "ts"], row, strict=True))) for row in ROWS
    ),
    "date and clock": "sid,sku,date,time\n"
    "s1,a,2023-11-14,22:13:20\ns1,b,2023-11-14,22:13:50\ns2,a,2023-11-14,22:14:20",
}


@pytest.mark.parametrize("name", RESAVED)
def test_resavings_read_as_the_clean_file(read, name):
    assert read(RESAVED[name]) == ROWS


REFUSED = [
    ("", "is empty"),
    ("session_id,item_id,time\n", "no clicks: a header only"),
    (with_header("session_id,thing,time"), "no item column.*'thing'.*--item"),
    ("sid,sku,product_id\n1,2,3\n", "'sku' or 'product_id'.*--item"),
    ("sid,sku,sku\n1,2,3\n", "could be 'sku' or"),
    (with_header("session_id,item_id,wann"), "'wann' may hold the times.*--time"),
    (CLEAN.replace("1700000030", "soon"), "line 3: 'soon' is not a time"),
    (CLEAN.replace("1700000030", "1700000030000"), "line 3.*like the rest"),
    (CLEAN.replace("1700000030", "1.7E+09"), "line 3.*rounded by a spreadsheet"),
    (CLEAN.replace("s1,b", "\n\ns1,"), "line 5.*has no item"),
    (CLEAN.replace("s1,b", "s1,b,c"), "line 3.*4 values for 3 columns"),
    (CLEAN.replace("s1,b", 's1,"b'), "line 3: a quote is not closed"),
    (CLEAN.replace("s1,b", "s1,1.23457E+11"), "rounded by a spreadsheet"),
    (CLEAN.replace(",b", "," + "b" * 3000), "line 3.*longer than 2,048 characters"),
    (CLEAN.partition("\n")[2], "no header row.*--session 1"),
    (CLEAN.replace("a", "é").encode("cp1252"), "--encoding"),
    (CLEAN.encode("utf-16"), "--encoding"),
    (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    (b"PAR1 and no more", "damaged"),
    ('{"sid": 1, "sku": 2}\n{"sid": 1,\n', "line 2.*not one JSON object"),
    ('{"sid": 1, "sku": ' + "[" * 5000, "nests over 64"),
    ('[{"sid": 1}]', "JSON Lines"),
    ("sid,sku,time\n1,2,03/04/2026 10:00\n", "--dates day-first"),
    ("sid,sku,time\n1,2,45000.5\n", "--time-unit days"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_bad_files_name_the_cause(read, content, cause):
    with pytest.raises(nextclick.InputError, match=cause):
        read(content)


def test_options_settle_what_is_refused(read, caplog):
    assert read(CLEAN.partition("\n")[2], session="1", item="2", time="3") == ROWS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == ROWS
    assert read(with_header("a,b,c"), session="A", item="b", time="c") == ROWS
    assert read(CLEAN, time="none") == [row[:2] for row in ROWS]
    assert read("sid,sku,time\n1,2,25570.5\n", time_unit="days")[0][2] == 129_600
    assert read(CLEAN + "s3,,1\ns3,x,never\n1,2,3,4\n", skip_bad_rows=True) == ROWS
    assert "Left out 3 bad row(s)" in caplog.text


def test_ids_stay_distinct_and_unchanged(read):
    ids = ["007", "7", "NA", "9007199254740993", "a/b", "é x", "null"]
    found = read("sid,sku\n" + "".join(f"1,{value}\n" for value in ids))
    assert [item for _, item in found] == ids
    model = nextclick.fit(frame([("s", value, 0) for value in ids]), "cknn")
    assert sorted(model.recommend([7]).items) == sorted(set(ids) - {"7"})
    assert read("sid,sku\n1,12.0\n1,13.0\n") == [("1", "12"), ("1", "13")]


def test_clicks_go_by_time_then_by_row():
    clicks = [
        ("s", "c", 60),
        ("s", "a", 0),
        ("s", "b", 30),
        ("t", "z", 5),
        ("t", "x", 5),
        ("t", "y", 5),
    ]
    model = nextclick.fit(frame(clicks), "rules")
    assert (model.session("s"), model.session("t")) == (list("abc"), list("zxy"))


@given(st.permutations(range(len(L))), st.sampled_from([1, 1000, 10**6, 10**9]))
def test_row_order_and_time_units_give_one_model(order, unit):
    shuffled = L[order].with_columns(pl.col("time") * unit)
    assert nextclick.fit(shuffled, "vstan").recommend(["a", "b"]) == nextclick.fit(
        L, "vstan"
    ).recommend(["a", "b"])


def test_frames_keep_their_types():
    times = pd.to_datetime([START, START + 1], unit="s", utc=True).tz_convert("Asia/Tokyo")
    table = pd.DataFrame({"session_id": ["x", "x"], "item_id": [7.0, 8.0], "time": times})
    assert rows_of(table) == [("x", 7, START), ("x", 8, START + 1)]
    huge = pl.DataFrame({"sid": [1], "sku": pl.Series([2**64 - 1], dtype=pl.UInt64)})
    assert rows_of(huge) == [(1, 2**64 - 1)]
    with pytest.raises(nextclick.InputError, match=r"row 1.*has no item"):
        rows_of(table.assign(item_id=[7, None]))


def test_workbooks(tmp_path):
    with xlsxwriter.Workbook(
        tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy", "remove_timezone": True}
    ) as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet("Events")
        sheet.write_row(1, 1, ["Exported on Tuesday"])
        sheet.write_row(3, 1, ["Session", "SKU", "Time"])
        for row, (item, second) in enumerate([(12, 0), ("007", 30)], 4):
            sheet.write_row(row, 1, [9001, item, datetime.fromtimestamp(START + second, UTC)])
    assert rows_of(tmp_path / "log.xlsx") == [("9001", "12", START), ("9001", "007", START + 30)]


def test_a_stray_cell_in_a_workbook_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["sid", "sku"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(nextclick.InputError, match="reaches XFD1048576"):
        rows_of(tmp_path / "log.xlsx")


def test_folders_patterns_and_standard_input(tmp_path):
    pl.DataFrame({"sid": [1], "sku": [7]}).write_parquet(tmp_path / "day2.parquet")
    (tmp_path / "day10.csv").write_text("sku,sid\nx,1\n7,2\n")
    (tmp_path / "_SUCCESS").touch()
    assert rows_of(tmp_path) == rows_of(tmp_path / "day*") == [("1", "7"), ("1", "x"), ("2", "7")]
    assert len(nextclick.read_clicks(tmp_path).item_ids) == 2
    assert (
        json.loads(run("inspect", "-", "--json", input=CLEAN).stdout)["statistics"]["clicks"] == 3
    )


def test_a_later_block_settles_the_dates_of_earlier_ones(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
    rows = read("sid,sku,time\n" + "1,2,01/02/1970\n" * 30 + "1,2,01/13/1970\n")
    assert [time // 86_400 for *_, time in rows] == [1] * 30 + [12]


def test_lines_are_counted_across_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
    lines = "sid,sku,note\n" + '1,2,"two\nlines"\n\n1,3,x\n' * 50
    assert len(read(lines)) == 100
    with pytest.raises(nextclick.InputError, match="line 202"):
        read(lines + "1,,x\n")


pieces = st.sampled_from(
    [
        *',;\t|"\n\r {}[]:\\é\0',
        "sid",
        "sku",
        "time",
        "1",
        "1700000000",
        "2024-01-02",
        '"sid"',
        "::",
        "#1# ",
    ]
)


@given(
    st.sampled_from(["", CLEAN, '{"sid": 1, "sku": 2}\n']),
    st.lists(pieces, max_size=40),
    st.booleans(),
)
def test_fuzzing_gives_clicks_or_a_message(tmp_path_factory, start, noise, skip):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(start + "".join(noise))
    try:
        clicks = nextclick.read_clicks(path, skip_bad_rows=skip)
    except nextclick.InputError as error:
        assert str(error)
    else:
        assert clicks.to_frame().null_count().sum_horizontal().item() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "cause"),
    [(b"x" * 1000, "line 2 is longer than"), (b"1,2," + b"x" * 995 + b"\n", "unpacks to over")],
)
def test_limits_refuse_within_little_memory(tmp_path, line, cause):
    import resource

    bomb = tmp_path / "bomb.csv.gz"
    bomb.write_bytes(
        gzip.compress(b"sid,sku,note\n") + gzip.compress(line * 10_000) * 2000
    )  # 20 GB
    done = run(
        "inspect", bomb, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (3 << 30,) * 2)
    )
    assert done.returncode == 2
    assert cause in done.stderr
