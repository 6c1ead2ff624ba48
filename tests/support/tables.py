"""A small table of our own, and ways to save it."""

import csv
import datetime
import gzip
import io
import random

import polars as pl
import xlsxwriter


def customers(rows=60, seed=0):
    """The frame that every saved form must be read back as."""
    rng = random.Random(seed)
    income = [round(rng.uniform(500, 90_000), 2) for _ in range(rows)]
    return pl.DataFrame(
        {
            "joined": [datetime.date(2021, 1, 1) + datetime.timedelta(rng.randrange(900)) for _ in range(rows)],
            "home city": [rng.choice(["Zürich", "New York", "São Paulo", "Washington, D.C"]) for _ in range(rows)],
            "member": [rng.choice(["true", "false"]) for _ in range(rows)],
            "income": income,
            "share": [rng.randrange(1, 1000) / 1000 for _ in range(rows)],
            "visits": [None if row % 9 == 4 else rng.randrange(-500, 3000) for row in range(rows)],
            "outcome": ["stays" if value + rng.gauss(0, 20_000) > 45_000 else "leaves" for value in income],
        }
    )


def cells(frame, *, missing="", header=True, **spellings):
    """Rows of text. A keyword gives the function that spells the column whose name ends with it."""
    spell = [spellings.get(name.split()[-1], str) for name in frame.columns]
    rows = [[missing if x is None else f(x) for f, x in zip(spell, row, strict=True)] for row in frame.rows()]
    return [frame.columns, *rows] if header else rows


def as_text(rows, delimiter=",", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def german(number, digits=2):
    return f"{number:,.{digits}f}".translate(str.maketrans(",.", ".,"))


def workbook(sheets):
    """An xlsx file from each sheet's rows of Python values."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return content.getvalue()


def _parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def saved_forms(frame):
    """For each way of saving a table like `customers`: its bytes or text, and a word from the note that it earns."""
    plain, names = cells(frame), frame.columns
    text, padding = as_text(plain), [""] * (len(names) - 1)
    lines = text.splitlines()
    typed = frame.with_columns(pl.col("member") == "true")
    sheet = [names, *typed.rows()]
    european = {"income": german, "share": lambda x: german(x, 3), "visits": lambda x: german(x, 0)}

    def spelled(delimiter=",", **options):
        return as_text(cells(frame, **options), delimiter)

    def dated(form):
        return spelled(joined=lambda day: day.strftime(form))

    return {
        "semicolons": (as_text(plain, ";"), "--delimiter"),
        "tabs": (as_text(plain, "\t"), "--delimiter"),
        "pipes": (as_text(plain, "|"), "--delimiter"),
        "sep line": ("sep=;\r\n" + as_text(plain, ";"), None),
        "all quoted": (as_text(plain, quoting=csv.QUOTE_ALL), None),
        "space after commas": (as_text(plain, quoting=csv.QUOTE_ALL).replace('","', '", "'), None),
        "padded cells": (as_text([[f" {cell}  " for cell in row] for row in plain], "|"), "--delimiter"),
        "trailing delimiter": (as_text([[*row, ""] for row in plain]), None),
        "trailing delimiter in data only": (as_text([names, *([*row, ""] for row in plain[1:])]), None),
        "gzip": (gzip.compress(text.encode()), None),
        "gzipped tabs": (gzip.compress(as_text(plain, "\t").encode()), "--delimiter"),
        "utf-8 mark": (text.encode("utf-8-sig"), None),
        "utf-16": (as_text(plain, "\t", "\r\n").encode("utf-16"), "--delimiter"),
        "utf-16 without mark": (text.encode("utf-16-be"), "--encoding"),
        "utf-32": (text.encode("utf-32"), None),
        "cp1252": (text.encode("cp1252"), "--encoding"),
        "separate accents": (text.replace("ü", "u\u0308"), None),
        "crlf": (as_text(plain, end="\r\n"), None),
        "cr": (as_text(plain, end="\r"), None),
        "cr cr lf": (as_text(plain, end="\r\r\n"), None),
        "mixed line ends": ("".join(line + ["\n", "\r\n", "\r"][at % 3] for at, line in enumerate(lines)), None),
        "no last line end": (text.rstrip(), None),
        "title": ("Customers, by year\n\n" + text, "--skip-rows"),
        "padded title": (as_text([["Customers", *padding], ["", *padding], *plain]), "--skip-rows"),
        "export details": ("Exported,2024-01-31,by,the,system\nRows,60\n" + text, "--skip-rows"),
        "group names": (as_text([["Who", "", "", "Money", "", "", ""], *plain]), "--skip-rows"),
        "units": (as_text([names, ["", "", "", "EUR", "ratio", "a year", ""], *plain[1:]]), "--header"),
        "total": (as_text([*plain, ["Total", "", "", "123456.7", "30.1", "900", ""]]), "--skip-footer"),
        "remarks below": (text + "\nSource: our books\n(60 rows)\n", "--skip-footer"),
        "empty rows": ("\n\n" + "\n".join([*lines[:9], "", ",,,,,,", "  ", *lines[9:], "", ",,,,,,"]), "empty rows"),
        "empty columns": (as_text([["", *row[:3], "", *row[3:]] for row in plain]), None),
        "joined files": ("\n".join([*lines[:30], lines[0], *lines[30:]]), "repeat"),
        "spaces in names": (as_text([[f" {name.replace(' ', '  ')} " for name in names], *plain[1:]]), None),
        "label case": (text.replace("New York", " NEW  york", 2).replace("stays", "Stays", 3), "verbatim"),
        "decimal commas": (spelled(";", **european), "--decimal"),
        "quoted decimal commas": (spelled(**european), "--decimal"),
        "thousands commas": (spelled(income="{:,}".format, visits="{:,}".format), "--decimal"),
        "thousands spaces": (spelled(income=lambda x: f"{x:,}".replace(",", "\u202f")), "thousands"),
        "thousands apostrophes": (spelled(income=lambda x: f"{x:,}".replace(",", "'")), "thousands"),
        "percent": (spelled(share="{:.1%}".format), "percentages"),
        "dollars": (spelled(income="${:,.2f}".format), "$"),
        "euros": (spelled(";", income=lambda x: german(x) + " €"), "€"),
        "accounting": (spelled(visits=lambda x: f"({-x})" if x < 0 else str(x)), None),
        "minus signs": (spelled(visits=lambda x: str(x).replace("-", "\u2212")), None),
        "exponents": (spelled(income="{:.6E}".format), None),
        "whole numbers with a point": (spelled(visits="{:.1f}".format), None),
        **{f"missing as {mark}": (spelled(missing=mark), "--missing") for mark in ("?", "NA", "#N/A", "NaN", "-")},
        "missing as a space": (spelled(missing=" "), None),
        "booleans in capitals": (spelled(member=str.upper), None),
        "day first": (dated("%d/%m/%Y"), "--date-order"),
        "month first": (dated("%m/%d/%y"), "--date-order"),
        "dotted dates": (dated("%d.%m.%Y"), "--date-order"),
        "year first": (dated("%Y/%m/%d"), None),
        "month names": (dated("%d-%b-%y"), None),
        "long dates": (dated("%A, %B %d, %Y"), None),
        "midnight": (dated("%Y-%m-%d 00:00:00"), None),
        "parquet": (_parquet(typed), None),
        "json lines": (typed.write_ndjson(), None),
        "json array": (typed.write_json(), None),
        "xlsx": (workbook({"Data": sheet}), None),
        "xlsx of text": (workbook({"Data": cells(frame, **european)}), "--decimal"),
        "xlsx with a title": (workbook({"Data": [["Customers"], [], *([None, *row] for row in sheet)]}), "--skip-rows"),
        "xlsx with a cover": (workbook({"About": [["Read this first"]], "Data": sheet}), "--sheet"),
    }
