"""Spreadsheets as people save them, up to the messages that an import would send."""

import csv
import io
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zipfile import ZipFile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from fixit_lib.core import ids
from fixit_lib.core.errors import AppError
from fixit_lib.sheets import formulas
from fixit_lib.sheets.imports.checking import Options, check
from fixit_lib.sheets.imports.dates import read_time
from fixit_lib.sheets.imports.files import tables
from fixit_lib.sheets.imports.staging import Staging

CLEAN = """title,place,is_done,submitted_at,notes
Lâmpada,204,false,2024-01-31T09:30:15,"One, two
three"
Tap,Hall,true,2024-02-01,
"""
CELLS = [
    ["title", "place", "is_done", "submitted_at", "notes"],
    ["Lâmpada", 204.0, False, datetime.fromisoformat("2024-01-31T09:30:15"), "One, two\r\nthree"],
    ["Tap", "Hall", True, datetime.fromisoformat("2024-02-01"), None],
]


def workbook(*sheets, finish=lambda sheet: None):
    output = io.BytesIO()
    with Workbook(output, {"default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        finish(sheet)
    return output.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_file(data, **options):
        (tmp_path / "sheet").write_bytes(data.encode() if isinstance(data, str) else data)
        with closing(Staging()) as staging:
            findings = check(tmp_path / "sheet", Options(**{"time_zone": UTC} | options), staging)
            if findings.problems:
                problems = findings.problems.values()
                raise AppError("\n".join(f"{str(p.rows)[1:-1]}, {p.text}" for p in problems))
            return [message for _, _, message in staging.tasks("new")]

    return read_file


SAVES = {
    "clean": CLEAN,
    "Excel in Brazil": (
        "Chamados de 2024;;;;\r\n;;;;\r\nTÍTULO ;Local;Concluído?;Aberto em;Observações\r\n"
        'Lâmpada;204;NÃO;31/01/2024 09:30;"One, two\r\nthree"\r\n'
        ";;;;\r\nTap;Hall;Sim;01/02/24;-\r\n"
    ).encode("cp1252"),
    "Unicode text": (
        "Notes\tSubmitted At\tDone\tPlace\tTitle\r"
        '"One, two\nthree"\t1/31/2024 9:30 AM\t\t204\t Lâmpada \r\t2/1/2024\tx\tHall\tTap'
    ).encode("utf-16"),
    "padded": "\ufeffsep=,\n" + CLEAN.replace("e,", "e, ").replace("One,  ", "One, ") + "---\n",
    "workbook": workbook([["Read me"]], [["Title", "Repairs"], [], *CELLS]),
}


@pytest.mark.parametrize("save", SAVES)
def test_every_save_of_a_sheet_gives_the_same_tasks_and_ids(read, save):
    lamp, tap = read(SAVES[save])
    assert (lamp.title, lamp.place, lamp.notes) == ("Lâmpada", "204", "One, two\nthree")
    assert (lamp.is_done, tap.is_done, tap.notes) == (False, True, None)
    assert lamp.reported_at.replace(second=0) == datetime(2024, 1, 31, 9, 30, tzinfo=UTC)
    assert tap.reported_at == datetime(2024, 2, 1, tzinfo=UTC)
    # Stored tasks have these ids. If they change, every sheet that is imported again doubles.
    assert [str(lamp.task_id), str(tap.task_id)] == [
        "d866128c-a0f3-8c4e-b140-631e3fc8a0d4",
        "3fa5ac5b-a7c0-8bc1-bec2-f49fb1e9d14b",
    ]


def test_ids_outlast_sorting_and_new_rows_and_differ_for_identical_rows(read):
    def sent(*rows, **options):
        messages = read("title,owner,date\n" + "\n".join(rows), **options)
        return {message.task_id: message.content_hash for message in messages}

    rows = ["Tap,ana,", "Tap,ana,", "TAP,ana,", "Tap,bruno,", "Door,,2024-05-05 23:00"]
    first = sent(*rows)
    assert len(first) == 5
    assert sent(*reversed(rows), time_zone=ZoneInfo("Asia/Tokyo"), notify=True) == first
    assert sent("Tap,carla,", *rows, "Door,,2024-05-05 23:00").items() > first.items()
    assert sent(*rows, created_by="dora").keys() == first.keys()


def test_the_first_accent_may_be_far_down(read):
    text = "title,notes\n" + f"Tap,{'x' * 3000}\n" * 100 + "Lâmpada,\n"
    assert {read(text.encode(name))[-1].title for name in ("utf-8", "cp1252")} == {"Lâmpada"}


@pytest.mark.parametrize("title", ["Lâmpada piscando", "Água no térreo", "Saída", "joão"])
def test_one_accent_is_enough_in_unicode_and_windows_text(read, title):
    text = f"title\r\n{title}\r\n" + "The tap drips all night\r\n" * 20
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"):
        assert read(text.encode(encoding))[0].title == title
    for encoding in ("mac-roman", "cp850"):
        assert read(text.encode(encoding), encoding=encoding)[0].title == title


def test_a_file_with_no_accents_is_not_said_to_be_in_a_code_page(tmp_path):
    (path := tmp_path / "sheet").write_text("title\nTap\n")
    assert tables(path, None, None)[0].description == "ascii text with commas"


@pytest.mark.parametrize("encoding", ["mac-roman", "cp850"])
def test_excels_other_kinds_of_csv(read, encoding):
    titles = ["A lâmpada do laboratório não acende", "Infiltração de água no térreo"]
    assert [task.title for task in read("\r".join(["Título", *titles]).encode(encoding))] == titles


def test_options_and_one_column(read):
    text = "Fault,Title,Data\nFiação,Dr,01/02/2024 22:00\n".encode("mac-roman")
    options = {"columns": {"fault": "title"}, "encoding": "mac-roman", "created_by": "dora"}
    [task] = read(text, date_order="day-first", time_zone=ZoneInfo("America/Sao_Paulo"), **options)
    assert (task.title, task.created_by) == ("Fiação", "dora")
    assert task.reported_at == datetime(2024, 2, 2, 1, tzinfo=UTC)
    assert [task.title for task in read("Título\nPia, torneira\n")] == ["Pia, torneira"]
    assert len(read(workbook(CELLS, CELLS[:2]), sheet="sheet2")) == 1


def test_a_closing_date_closes_and_may_be_the_day_of_the_report(read):
    for reported in ("13/01/2024 15:00", "13/01/2024"):
        [task] = read(f"title,submitted_at,closed_at\nTap,{reported},13/01/2024\n")
        assert task.first_state["progress"] == "done"
        assert task.closed_at - task.reported_at == timedelta(seconds=1)


LOG = """WO #,Date,Building,Room,Description,Trade,Priority,Status,Due,Date Completed,Cost
W-7,10/19/2025,Annex,12,Boiler hums,Heating,Emergency,Completed,10/20/2025,10/21/2025,80.50
W-8,10/22/2025,Pool,,Tile is loose,Tiling,Routine,On Hold,11/22/2035,,
W-9,10/23/2025,,Lobby,Loose tile,Tiling,ROUTINE,Duplicate,,10/23/2025,
W-10,,,,,,,,,,
"""


def test_one_refusal_spells_out_the_options_that_a_log_needs(read):
    with pytest.raises(AppError) as refusal:
        read(LOG)
    title, emergency, routine = str(refusal.value).splitlines()
    assert title.endswith('pass --column "Description=title"')
    assert emergency.endswith('--value "priority:Emergency=..."')
    assert routine.startswith('3, 4, column G "Priority": "Routine" is none of: low, normal')

    values = {("priority", "emergency"): "Urgent", ("priority", "Routine"): ""}
    options = {"columns": {"Description": "title"}, "values": values}
    boiler, tile, again = tasks = read(LOG, keep_unused=True, **options)
    assert [(t.reference, t.place, t.priority, t.first_state["progress"]) for t in tasks] == [
        ("W-7", "Annex, 12", "urgent", "done"),
        ("W-8", "Pool", "normal", "on_hold"),
        ("W-9", "Lobby", "normal", "declined"),
    ]
    assert (boiler.category, boiler.notes, tile.notes) == ("Heating", "Cost: 80.50", None)
    assert (str(tile.due_on), again.due_on, boiler.closed_at.day) == ("2035-11-22", None, 21)
    assert [t.task_id for t in read(LOG, **options)] == [t.task_id for t in tasks]
    with pytest.raises(AppError, match='--value priority:P1: "soon" is none of'):
        read(LOG, values={("priority", "P1"): "soon"})


def test_columns_are_joined_in_the_order_of_their_options(read):
    text = "title,Desk,Floor,Comment,Comment,At,On,Cost\nTap,4,2nd,One,Two,2:30 PM,2024-03-05,9\n"
    columns = {"Floor": "place", "Desk": "place", "Comment": "notes", "Cost": ""}
    columns |= {"At": "submitted_at", "On": "submitted_at"}
    [task] = read(text, columns=columns, keep_unused=True)
    assert (task.place, task.notes) == ("2nd, 4", "One\nTwo")
    assert task.reported_at == datetime(2024, 3, 5, 14, 30, tzinfo=UTC)


def strict(data):
    """Give a workbook the namespaces of Strict Open XML."""
    output = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as source, ZipFile(output, "w") as target:
        for name in source.namelist():
            usual = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
            target.writestr(name, re.sub(usual, rb"purl.oclc.org/ooxml/\1", source.read(name)))
    return output.getvalue()


def open_document(*rows, span=1):
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ODF_PREFIXES)
    cell = f'<table:table-cell office:value-type="string" table:number-rows-spanned="{span}">'
    cell += "<text:p>{}</text:p></table:table-cell>"
    body = "".join(f"<table:table-row>{cell.format(row)}</table:table-row>" for row in rows)
    output = io.BytesIO()
    with ZipFile(output, "w") as parts:
        parts.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        parts.writestr("META-INF/manifest.xml", "<manifest/>")
        parts.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="Log">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return output.getvalue()


ODF_PREFIXES = ("office", "table", "text")
DAY = datetime.fromisoformat("2024-03-05")
AT = {"reported_at": datetime(2024, 3, 5, 8, 30, tzinfo=UTC)}
SHAPES = {
    "date and time": ("Title,Date,Time\nTap,2024-03-05,8:30", AT),
    "a time apart": ("Time,Title,Date\n8:30 AM,Tap,45356", AT),
    "hours spent": ("Title,Date,Time\nTap,2024-03-05 08:30,2", AT),
    "a workbook's time": (workbook([["", "Title", "Data", "Hora"], ["", "Tap", DAY, "8h30"]]), AT),
    "strict": (strict(workbook([["Title", "Date"], ["Tap", DAY.replace(hour=8, minute=30)]])), AT),
    "ods": (open_document("Title", "Tap"), {}),
    "a schema on top": ('S={"a":["<F N=\\"T\\" />","<F N=\\"S\\" />"]}\n"Title"\n"Tap"', {}),
    "resolved on a date": (
        "Summary,Issue id,Issue key,Resolved\n" + "Door,1,F-1,\n" * 60 + "Tap,2,F-2,05/Mar/24 8:30",
        {"closed_at": AT["reported_at"], "is_done": True, "reference": "F-2"},
    ),
    "another system's id": ("ID,Title\n42,Tap", {"reference": "42"}),
    "an export's number": (f"number,title,id\n42,Tap,{'1' * 32}", {"reference": None}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_systems_sheets_need_no_option(read, shape):
    data, expected = SHAPES[shape]
    assert dict(read(data)[-1]).items() >= (expected | {"title": "Tap"}).items()


def test_a_number_identifies_its_row_however_it_is_formatted(read):
    *same, other = read("ref,title\n1001,A\n01001,B\n1.001,C\n1001.0,D\n1001.1,A")
    assert len({ids.family(task.task_id) for task in same}) == 1
    assert ids.family(other.task_id) != ids.family(same[0].task_id)
    assert (
        str(same[0].task_id) == "8cb28a4c-f576-839e-b8b4-a8d26301e826"
    )  # Stored tasks have such ids.


def test_a_rows_key_never_changes():
    assert ids.row_key(" Iş\u0131k\u200b  ŁÂ 2º 5° \u2019ﬁß\u201d") == "is\u0131k ła 2o 5o 'fiss\""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024/3/5", "2024-03-05T00:00:00"),
        ("5.3.24 14h30", "2024-03-05T14:30:00"),
        ("05/03/2024 às 14:30", "2024-03-05T14:30:00"),
        ("05-03-2024, 2:30 pm", "2024-03-05T14:30:00"),
        ("terça-feira, 5 de março de 2024", "2024-03-05T00:00:00"),
        ("05/fev/24", "2024-02-05T00:00:00"),
        ("5-Mar-24", "2024-03-05T00:00:00"),
        ("Tuesday, March 5th, 2024 9:05 AM", "2024-03-05T09:05:00"),
        ("2024-03-05 14:30 GMT-3", "2024-03-05T14:30:00-03:00"),
        ("2024-03-05 14:30:00 UTC", "2024-03-05T14:30:00+00:00"),
        ("45356,5", "2024-03-05T12:00:00"),
    ],
)
def test_spellings_of_dates(text, expected):
    assert read_time(text, "day-first").isoformat() == expected


@pytest.mark.parametrize(
    "text",
    ["03/13/2024", "31/02/2024", "5/3", "March 2024", "5 3 2024", "14:30", "2024", "soon", "0",
     "2024-13-01", "5/3/2024 9:00 CST", "1/1/1900", "5/3/2024 25:00", "5/3/2024 9", "5/3/202"],
)  # fmt: skip
def test_what_is_not_a_whole_date_is_refused(text):
    with pytest.raises(ValueError, match=r"date|years"):
        read_time(text, "day-first")


REFUSALS = [
    ("title,date\nA,01/02/2024\nB,03/03/2024", 'row 2 has "01/02/2024"): pass --date-order'),
    ("title,date\nA,13/02/2024\nB,02/13/2024", 'mixes day first (row 2 has "13/02/2024") with'),
    ("title,date,closed on\nA,13/01/2024,02/03/2024", '"closed on" does not show whether the day'),
    (workbook([CELLS[0], CELLS[2], ["B", "", "", "13/01/2024"]]), "Excel may have swapped"),
    ("title,date\nA,2999-01-01", '2, column B "date": 2999-01-01 is in the future'),
    ("title,date,closed on\nA,2024-02-02,2024-02-01", "is before the task was reported"),
    ("title,status,closed on\nA,open,2024-02-01", "has a date, but the task is open"),
    ("title,status,done\nA,started,yes", 'column C "done": says yes, but the task is started'),
    ("x\n\ntitle,priority\n,asap", '4, column A "title": is required\n4, column B "priority"'),
    ("title,owner\nTap, sink,ana", "2, column C: has a value but no header"),
    ('title,owner\nA,b\n"Tap,ana\nDoor,ana', '3, as a whole: a quote (") is misplaced or open'),
    ("title,place,cost\nTap,Hall,3\nTotal,,3", "3, column A \"title\": is a row of totals"),
    ("Fault,Who\nTap,ana", 'has: Fault, Who. Say which it is with --column "HEADER=title"'),
    ("title,place,PLACE\nTap,a,b", 'column B "place" and column C "PLACE" could each be place'),
    ("title,id\n" + f"A,{'1' * 32}\n" * 2, '3, column B "id": is the same as in row 2'),
    (workbook(CELLS, CELLS), "several sheets have tasks (Sheet1, Sheet2)"),
    (workbook(CELLS, finish=lambda s: s.write_formula("B2", "=X", None, "#REF!")), "has #REF!"),
    (workbook(CELLS, finish=lambda s: s.write_formula("B2", "=A1", None, "")), "no saved result"),
    (workbook(CELLS, finish=lambda s: s.merge_range("B2:B3", "Hall")), "is merged (B2:B3)"),
    (open_document("Title", "Tap", span=2), "merged across rows: save it as .xlsx"),
    (workbook(CELLS)[:900], "it is damaged"),
    (b"\xd0\xcf\x11\xe0", "this is not a workbook"),
    ("title,notes\nA," + "x" * 200_000, "is 200000 UTF-16 units long and the limit is 4000"),
    ("title,date\nA," + "1 " * 100_000, "is not a date"),
    ("title,status\nA,$(x)", "Choose with --value 'progress:$(x)=...'"),
    ("", "it is empty"),
]  # fmt: skip


@pytest.mark.parametrize(("data", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_refusal_names_its_cause(read, data, cause):
    with pytest.raises(AppError, match=re.escape(cause)):
        read(data)


@given(st.lists(st.text("'\"=+-@;\t\r\n (|a", max_size=12), min_size=1, max_size=40))
def test_guarded_text_starts_no_formula_and_comes_back_exactly(texts):
    for text in texts:
        guarded, line = formulas.guarded(text), io.StringIO(newline="")
        assert formulas.unguarded(guarded) == text
        assert not guarded.startswith((*"=+-@\t\r",))
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(["1", guarded])
        assert not re.search(r'[;\t\r\n]["\s]*(=|[-+@][^;\r\n]*[(|])', line.getvalue())
