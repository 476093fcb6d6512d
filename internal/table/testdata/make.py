"""Writes the binary fixtures in this folder with other programs' writers."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse

HERE = Path(__file__).parent


def arrays() -> None:
    x = np.array([[1, 2, 3], [4, 5, 6]])
    np.save(HERE / "f8.npy", x.astype("<f8"))
    np.save(HERE / "f4-fortran.npy", np.asfortranarray(x.astype("<f4")))
    np.save(HERE / "i2-big.npy", x.astype(">i2"))
    np.save(HERE / "f2.npy", np.array([[-1.5, 2.0**-24, np.nan]], dtype="<f2"))


def parquet() -> None:
    columns = {
        "name": ["p", None],
        "day": [dt.date(2024, 1, 31), dt.date(1969, 12, 31)],
        "at": pa.array([1_500, None], pa.timestamp("ms", "UTC")),
        "user_id": [2**60 + 1, 5],
        "double": [1.5, None],
        "single": pa.array([0.25, 2], pa.float32()),
        "small": pa.array([-3, 4], pa.int8()),
        "large": pa.array([2**32 - 1, 0], pa.uint32()),
        "money": [Decimal("-1.10"), Decimal("2.25")],
        "typed": ["0.5", "NA"],
        "flag": [True, False],
        "list": [[1.0], [2.0]],
    }
    pq.write_table(pa.table(columns), HERE / "types.parquet", store_schema=False)
    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0]}, index=pd.Index([9, 3, 5], name="k"))
    frame.to_parquet(HERE / "index.parquet", row_group_size=2, compression="zstd")
    waits = np.array([60, 5], dtype="timedelta64[s]")
    frame = pd.DataFrame({"id": [7.0, 9.0], "wait": waits, "a": [1.0, 2.0]})
    frame.to_parquet(HERE / "labels.parquet")


def encodings() -> None:
    columns = {
        "delta": pa.array([2**31 - 1, -(2**31), None], pa.int32()),
        "split": pa.array([0.5, None, -2.0], pa.float32()),
        "half": pa.array(np.array([1.5, 2, 3], "f2")),
        "v": [[1.0, 2.0], None, [3.0, None]],
        "wait": pa.array([60, 5, 1], pa.duration("s")),
    }
    pq.write_table(
        pa.table(columns),
        HERE / "encodings.parquet",
        use_dictionary=["half"],
        column_encoding={"delta": "DELTA_BINARY_PACKED", "split": "BYTE_STREAM_SPLIT"},
        data_page_version="2.0",
        compression="lz4",
        write_page_checksum=True,
    )
    frame = pd.DataFrame({"kind": pd.Categorical([7, 9]), "a": [1.0, 2.0]})
    frame.to_parquet(HERE / "categories.parquet")


def sparse() -> None:
    x = scipy.sparse.csr_array(np.array([[0, 2, 0], [4, 0, 6.5]]))
    for form in ("csr", "csc", "coo", "dia"):
        scipy.sparse.save_npz(HERE / f"{form}.npz", x.asformat(form))
    scipy.sparse.save_npz(HERE / "bsr.npz", x.tobsr((2, 1)))
    np.savez(HERE / "two.npz", x=x.toarray(), y=np.ones(2))


def workbook() -> None:
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Results"])
    sheet.append([])
    sheet.append(["when", "ok", "a", "b"])
    sheet.append([dt.date(2024, 1, 31), True, 1234.56789, 0.125])
    sheet.append([dt.date(2024, 2, 1), False, 2])
    sheet["C4"].number_format = "#,##0.0"
    sheet["D4"].number_format = "0%"
    other = book.create_sheet("Bad")
    for row in (["a", "b"], [1, 2], [], [3, "#DIV/0!"], [5, 6]):
        other.append(row)
    book.save(HERE / "book.xlsx")


if __name__ == "__main__":
    arrays()
    parquet()
    encodings()
    sparse()
    workbook()
