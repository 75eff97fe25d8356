"""What a home holds, as a test for a leak must see it: with every compressed value opened."""

import subprocess
import sys
import zlib

import pyarrow as pa

# In another process, which leaves the locks and the log of an open store alone.
_DUMP = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
for table in ("tf_variables", "tf_files"):
    for (data,) in connection.execute(f"SELECT data FROM {table}"):
        print(data.hex())
"""


def opened(data):
    if data.startswith(b"TF1s"):
        return pa.decompress(data[20:], int.from_bytes(data[4:12], "little"), "zstd", asbytes=True)
    return zlib.decompress(data[4:]) if data.startswith(b"TF1z") else data


def home_bytes(home, files="*"):
    """Every file but the reserve of random bytes, and then each value in the store."""
    pieces = [path.read_bytes() for path in home.rglob(files) if path.is_file() and path.name != "reserve"]
    for store in home.glob("*.sqlite"):
        listed = subprocess.check_output([sys.executable, "-c", _DUMP, store], text=True)
        pieces += [opened(bytes.fromhex(line)) for line in listed.split()]
    return b"\n".join(pieces)
