"""Tables, written as other programs write them."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq


def _binary(write):
    def run(frame):
        out = io.BytesIO()
        write(frame, out)
        return out.getvalue()

    return run


def _records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _r_style(frame, separator, row_names_header):
    """R quotes text and row names, and writes NA bare."""

    def cell(value):
        return (
            "" if value is None else '"{}"'.format(value.replace('"', '""')) if isinstance(value, str) else repr(value)
        )

    lines = [separator.join(map(cell, [""] * row_names_header + list(frame)))]
    for at, row in enumerate(_records(frame), 1):
        lines.append(separator.join([f'"{at}"', *(cell(value) or "NA" for value in row.values())]))
    return ("\n".join(lines) + "\n").encode()


def _report_in_a_workbook(frame, out):
    with pd.ExcelWriter(out, engine="xlsxwriter", engine_kwargs={"options": {"strings_to_formulas": False}}) as book:
        pd.DataFrame({"Notes": ["Nothing here"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"].write(0, 1, "Quarterly report")


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def workbook(*sheets, hidden=()):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for at, rows in enumerate(sheets):
        sheet = book.create_sheet()
        sheet.sheet_state = "hidden" if at in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(out)
    return out.getvalue()


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def psql(frame):
    """psql's aligned output, which pads cells and quotes none."""
    lines = [list(frame), *(["" if cell is None else str(cell) for cell in row.values()] for row in _records(frame))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    texts = ["|".join(f" {cell:{width}} " for cell, width in zip(line, widths, strict=True)) for line in lines]
    texts.insert(1, "+".join("-" * (width + 2) for width in widths))
    return "\n".join([*texts, f"({len(frame)} rows)", "", ""]).encode()


WRITERS = {
    "csv": lambda f: f.to_csv(index=False).encode(),
    "csv with index": lambda f: f.to_csv().encode(),
    "csv all quoted": lambda f: f.to_csv(index=False, quoting=csv.QUOTE_ALL).encode(),
    "csv with title": lambda f: b"Report on y, all branches\n\n" + f.to_csv(index=False).encode() + b"\n\n",
    "csv old mac": lambda f: f.to_csv(index=False, lineterminator="\r").encode(),
    "csv gzip": lambda f: gzip.compress(f.to_csv(index=False).encode()),
    "csv zip": lambda f: zipped({"data/": "", "data/t.csv": f.to_csv(index=False), "__MACOSX/data/._t.csv": "\0"}),
    "spark folder zip": lambda f: zipped({"out/part-0.csv": f.to_csv(index=False), "out/_SUCCESS": ""}),
    "csv with backslashes": lambda f: (
        f.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('""hi""', r"\"hi\"").encode()
    ),
    "excel utf-8": lambda f: f.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "excel german": lambda f: f.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "excel unicode text": lambda f: f.to_csv(index=False, sep="\t").encode("utf-16"),
    "bars": lambda f: f.to_csv(index=False, sep="|").encode(),
    "r write.csv": lambda f: _r_style(f, ",", row_names_header=True),
    "r write.table": lambda f: _r_style(f, " ", row_names_header=False),
    "json rows": lambda f: json.dumps({"rows": _records(f)}).encode(),
    "json arrays": lambda f: json.dumps({"columns": list(f), "rows": [list(r.values()) for r in _records(f)]}).encode(),
    "json array": lambda f: json.dumps(_records(f), indent=1, ensure_ascii=False).encode(),
    "json with NaN": lambda f: json.dumps(f.to_dict("records")).encode(),
    "json by column": lambda f: f.to_json().encode(),
    "json split": lambda f: f.to_json(orient="split").encode(),
    "json table": lambda f: f.to_json(orient="table").encode(),
    "json by index": lambda f: f.to_json(orient="index").encode(),
    "json lines": lambda f: "\n".join(map(json.dumps, _records(f))).encode(),
    "parquet pandas": _binary(lambda f, out: f.to_parquet(out)),
    "parquet polars": _binary(lambda f, out: pl.from_pandas(f).write_parquet(out)),
    "xlsx": _binary(_report_in_a_workbook),
}
