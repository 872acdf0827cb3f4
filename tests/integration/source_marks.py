"""The truth that a test program states in comments at the ends of its lines, such as `// type: Order`."""
import re

from harness import PROGRAMS


def marks(source, key):
    """Line number -> the text after `// key:`, which is empty for a bare `// key`."""
    lines = enumerate((PROGRAMS / source).read_text().splitlines(), 1)
    return {number: found[1] or "" for number, line in lines
            if (found := re.search(rf"\S +// {key}(?:: (.*))?$", line))}


def rows_in(source, rows):
    return [row for row in rows if row["file"].endswith("/" + source)]
