import pandas as pd
import pytest

from factorsieve import InputError
from factorsieve_adapters.reading import read_holdings, read_weights


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        return tmp_path / "mine.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "asset,weight\nNA,0.5\n007,(0.125)\nTotal,0.375\n",
        "My fund, 31 March\n\nTicker,Name,Weight\nNA,A bank,50%\n007,Bond,-0.125\n,,0.375\n",
        "sep=;\nasset;weight\nNA;0,5\n007;-12,5 %\n;\nGrand total;37,5 %\nSource: my broker\n",
        "\ufeffSymbol\tWeight (%)\r\nNA\t50\r\n007\t−12.5\r\n",
    ],
)
def test_weights_as_people_save_them(saved, text):
    amounts, unit = read_holdings(saved(text))
    assert (amounts.to_dict(), unit) == ({"NA": 0.5, "007": -0.125}, "weight")


def test_shares_are_told_from_weights(saved, tmp_path):
    both = saved('asset,shares,weight\nA,"1,200",0.6\nB,(35),-0.1\n')
    amounts, unit = read_holdings(both)
    assert (amounts.to_dict(), unit) == ({"A": 1200, "B": -35}, "shares")
    assert read_weights(both).tolist() == [0.6, -0.1]
    frame = pd.DataFrame({"asset": [10107, 14593], "shares": [5, 7]})
    frame.to_excel(tmp_path / "mine.xlsx", index=False, startrow=2)
    for given in (frame, frame.set_index("asset")["shares"], tmp_path / "mine.xlsx"):
        amounts, unit = read_holdings(read_holdings(given))
        assert (amounts.to_dict(), unit) == ({"10107": 5, "14593": 7}, "shares")
    assert read_holdings({"A": 0.5}).unit == "weight"
    assert read_holdings(saved("asset,shares\n")).amounts.empty
    with pytest.raises(InputError, match="need prices"):
        read_weights(frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot be read"),
        ("asset,value\nA,1\n", "columns asset and weight"),
        ("asset,weight\nA,0,5\n", "more cells"),
        ("asset,weight\nA,much\n", "'A' is 'much'"),
        ("asset,weight\nA,\n", "'A' is ''"),
        ("asset,weight\n,0.5\n", "no asset"),
        ("asset,weight\nA,0.5\nA,0.5\n", "twice"),
        ("asset,weight\nA,60\nB,40\n", "looks like percent"),
        ("asset;shares\nA;1.200\n", "no mark for thousands"),
    ],
)
def test_bad_holdings_are_refused(saved, text, message):
    with pytest.raises(InputError, match=rf"mine\.csv: .*{message}"):
        read_holdings(saved(text))
