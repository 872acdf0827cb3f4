"""Nothing that heapmon writes for others to read tells where a process's code is loaded."""
import gzip
import re

from harness import compile_program, heapmon, preloaded, started, wait_until

NEAR = 1 << 24  # A module's start, end and functions all lie this close to each other.


def numbers_in(path):
    """Every hexadecimal number, and every protobuf varint as long as an address."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    varints = re.findall(rb"(?=([\x80-\xff]{6}[\x00-\x7f]))", data)
    return [*(int(digits, 16) for digits in re.findall(rb"0x([0-9a-fA-F]+)", data)),
            *(sum((byte & 127) << 7 * place for place, byte in enumerate(varint)) for varint in varints)]


def test_no_file_holds_a_real_address(tmp_path):
    def tells(path):
        return any(abs(number - address) < NEAR for number in numbers_in(path) for address in real)

    env = preloaded(output="p", interval="100ms", export="exported", log="off")
    with started([compile_program("tells_addresses.c", "-pie", "-fPIE")], tmp_path, env) as process:
        line = process.stdout.readline()
        real = [int(word, 16) for word in line.split()]
        heapmon("snapshot", process.pid, "-o", tmp_path / "snapshot.heapmon")
        for name in "a.txt", "a.csv", "a.json", "a.pb.gz", "a.folded", "a.massif", "a.prom", "a.html":
            heapmon("report", process.pid, "--by", "stack", "-o", tmp_path / name)
        wait_until(lambda: list(tmp_path.glob("exported/*.pb.gz")))
        process.stdin.close()
        assert process.wait() == 0
    assert [path for path in tmp_path.rglob("*") if path.is_file() and tells(path)] == []
    assert re.search(r"0x8000\w+: ", (tmp_path / "a.massif").read_text()), "the generated code has a frame"
    (tmp_path / "real").write_text(line)
    assert tells(tmp_path / "real")
