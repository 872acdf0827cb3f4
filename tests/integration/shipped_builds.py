"""Builds a program of two units with split DWARF, and says what its sites should be."""
from harness import PROGRAMS, ROOT, only_row, run
from source_marks import marks

SOURCE = "split_rows.cpp"
LINES = {function: line for line, function in marks(SOURCE, "line").items()}
SITES = [("load_rows", LINES["load_rows"]), ("add_cells", LINES["add_cells"])]


def build_split(folder, build):
    """Makes bin/app from the objects in obj. As in a reproducible build, it says that it was compiled in `.`."""
    compiler, *flags = build.split()
    for name in "bin", "obj":
        (folder / name).mkdir(parents=True)
    for name, unit in ("first", []), ("second", ["-DSECOND"]):
        run([compiler, "-O2", "-g", "-gsplit-dwarf", f"-fdebug-prefix-map={folder}=.", f"-I{ROOT}", *flags, *unit, "-c",
             PROGRAMS / SOURCE, "-o", f"obj/{name}.o"], folder)
    run([compiler, "obj/first.o", "obj/second.o", "-o", "bin/app"], folder)
    return folder / "bin/app"


def sites_in(rows):
    return [(row["function"], row["line"])
            for row in (only_row(rows, total_bytes=409600), only_row(rows, total_bytes=40000))]
