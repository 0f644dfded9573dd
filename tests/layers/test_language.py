import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pycl_net as pn
from pycl_net.layers import Stack

RELU = pn.Activation("relu")
MEANINGS = {
    "8c5": [pn.Convolution(8, 5)],
    "32C3zS2g4{nobias}": [pn.Convolution(32, 3, 2, 1, groups=4, bias=False)],
    "32c1x7z": [pn.Convolution(32, (1, 7), padding=(0, 3))],
    "8c3{padzeros,relu}": [pn.Convolution(8, 3, padding=1), RELU],
    "dw3zs2": [pn.DepthwiseConvolution(3, 2, 1)],
    "10n{nobias,scaledtanh}": [pn.Dense(10, bias=False), pn.Activation("scaledtanh")],
    "mp3zs2-ap2-gap": [pn.MaxPool(3, 2, 1), pn.AveragePool(2, 2), pn.GlobalAveragePool()],
    "bn - up2": [pn.BatchNorm(), pn.Upsample(2)],
    "drop-drop0.2": [pn.Dropout(0.5, rescale=False), pn.Dropout(0.2)],
    "rt2-rp24": [pn.RandomTranslation(2), pn.RandomPatch(24)],
    "2*(bn-2*relu)": [pn.BatchNorm(), RELU, RELU] * 2,
    "2*res(res(relu)-bn)": [pn.Residual([pn.Residual([RELU]), pn.BatchNorm()])] * 2,
}
texts = st.recursive(
    st.sampled_from(list(MEANINGS)),
    lambda inner: (
        st.builds("{}-{}".format, inner, inner)
        | st.builds("res({})".format, inner)
        | st.builds("2*({})".format, inner)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize("text", MEANINGS)
def test_meaning(text):
    assert pn.netdef(text) == MEANINGS[text]


@pytest.mark.parametrize(
    ("text", "culprit", "problem"),
    [
        ("8c5-rellu-10n", "rellu", "no layer"),
        ("relu-8c4z", "8c4z", "must be odd"),
        ("relu-0c3", "0c3", "filters is 0"),
        ("bn-drop1.5", "drop1.5", "below 1"),
        ("0*relu", "0", "number of repeats"),
        ("bn-rez(relu)", "rez", "cannot take brackets"),
        ("bn-10n{z}", "10n", "not an option"),
        ("mp2{relu}", "mp2", "take options"),
        ("bn--relu", "-", "does not belong"),
        ("relu-" * 30 + "bn;", ";", "does not belong"),
        ("res(relu", "", "ends too early"),
    ],
)
def test_errors_point_at_the_token(text, culprit, problem):
    with pytest.raises(pn.NetError, match=problem) as caught:
        pn.netdef(text)
    *_, excerpt, marker = str(caught.value).split("\n")
    assert excerpt[marker.index("^") : len(marker)] == culprit


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("999999999*999999999*relu", "5000 layers"),
        ("(" * 5000 + "relu" + ")" * 5000, "nests"),
        ("res(" * 5000 + "relu" + ")" * 5000, "nests"),
        ("relu-" * 20000 + "relu", "characters"),
        (" ", "give layers"),
        (None, "give layers"),
    ],
    ids=["layers", "brackets", "blocks", "length", "blank", "none"],
)
def test_limits(text, problem):
    with pytest.raises(pn.NetError, match=problem):
        pn.netdef(text)


@given(texts, texts)
def test_joining_netdefs_joins_their_layers(first, second):
    assert pn.netdef(f"{first}-{second}") == pn.netdef(first) + pn.netdef(second)


@settings(max_examples=400)
@given(
    texts, st.integers(0, 60), st.integers(0, 3), st.text("-*(){},.=019czsxgn ²٣İ\0", max_size=3)
)
def test_damaged_text_ends_in_layers_or_an_error(text, start, length, insert):
    try:
        rows = Stack(
            [pn.Input(4, 32, 32), *pn.netdef(text[:start] + insert + text[start + length :])]
        ).rows
    except pn.Error:
        return
    assert len(rows) > 1
    assert all(min(row.shape[1:]) >= 1 for row in rows)
