"""A large value comes back exactly, and the host unpacks no more than it was told of."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sandbox_rig

from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._sandbox.codec.encoding import Encoder, NoCode
from threadframe._sandbox.codec.results import result_frame, result_row_count
from threadframe._sandbox.codec.sizes import PACKED_HEADER, PACKED_TAG

sandbox, cells = sandbox_rig.sandbox, sandbox_rig.cells

ROWS = 9_000
NUMBERS = {
    "ascending": np.arange(ROWS),
    "few": np.arange(ROWS) % 7 - 3,
    "distinct": np.random.default_rng(0).permutation(ROWS) - 50,
}


def packed(value):
    data = Encoder(NoCode(), packs=True).encode(value)
    assert data.startswith(PACKED_TAG)
    return data


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("pattern", NUMBERS)
def test_each_type_comes_back_exactly(pattern, gaps):
    numbers = pd.Series(NUMBERS[pattern])
    kinds = ["int8", "uint64", "float16", "float32", "Int64", "Float64", "bool", "category", "int32[pyarrow]"]
    kinds += ["datetime64[s]", "timedelta64[ms]"]
    moments = numbers.astype("datetime64[s]")
    frame = pd.DataFrame(
        {kind: numbers.astype(kind) for kind in kinds}
        | {
            "글": "가" + numbers.astype("str"),
            "short": numbers.astype("str").astype(pd.ArrowDtype(pa.string())),
            "zoned": moments.dt.tz_localize("Asia/Seoul"),
            "period": moments.dt.to_period("s"),
            "truth": (numbers > 0).astype("boolean"),
            "money": numbers.map(decimal.Decimal).astype(pd.ArrowDtype(pa.decimal128(12, 2))),
            "zero": numbers * 0.0,
        }
    )
    if gaps:
        frame = frame.reindex(frame.index.where(frame.index % 11 > 0, -1))
    frame = pd.concat([frame.iloc[3:100], frame.iloc[101:]])
    for value in (frame, frame.iloc[5:], frame.set_index(["글", "zoned"])):
        again = Decoder(data := packed(value)).get()
        pd.testing.assert_frame_equal(again, value, check_exact=True)
        assert np.signbit(again.zero.fillna(1)).tolist() == np.signbit(value.zero.fillna(1)).tolist()
        assert result_row_count(Variable(data, "")) == len(value)
        again.iloc[0, 0] = 1


@pytest.mark.parametrize("column", [["가" * 500] * ROWS, np.arange(ROWS)], ids=["text", "numbers"])
def test_a_value_that_is_larger_than_it_says_is_not_read(column):
    data = packed(pd.DataFrame({"a": column}))
    tag, body, columns = PACKED_HEADER.unpack_from(data)
    assert len(result_frame(Variable(data, ""))) == ROWS
    for sizes in ((body // 2, columns), (body, columns // 2)):
        assert (
            result_frame(Variable(PACKED_HEADER.pack(tag, *sizes) + data[PACKED_HEADER.size :], "")) is None
        )


@pytest.mark.parametrize(
    "part", ["'saved': {'x': [0, '', []]}", "'result': [0, '', []]", "'files': [['a.xlsx', 0]]"]
)
def test_a_reply_that_would_unpack_beyond_the_limit_is_refused(cells, part):
    result = cells.run(
        "import sys\nreplies = sys.modules['threadframe._sandbox.codec.replies']\n"
        "header = replies.pack(replies.CellResult(''))[0]\n"
        f"replies.pack = lambda _: ({{**header, {part}}}, [{PACKED_HEADER.pack(PACKED_TAG, 1 << 31, 0)!r}])"
    )
    assert (result.failed, result.saved, result.result, result.files) == (True, {}, None, ())
