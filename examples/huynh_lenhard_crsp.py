"""Huynh and Lenhard's study with its own settings, on CRSP's monthly stock file from WRDS.

python examples/huynh_lenhard_crsp.py crsp.csv [--cache cache]

Export the monthly stock file from 1973-01, in either of CRSP's formats:
- the current one: PERMNO, MthCalDt, MthRet, MthPrc and ShrOut, and for the screens ShareType,
  SecurityType, SecuritySubType, USIncFlg, IssuerType and PrimaryExch;
- the older one: PERMNO, date, RET, DLRET, PRC and SHROUT, and for the screens SHRCD and EXCHCD.
A screen's column may be left out if the query has screened by it.

As in the paper, the study takes the 50, 100 and 200 largest common shares on the NYSE, AMEX and
NASDAQ that cost $5 or more and have ten years of returns, from 1983 to 2021.
Unlike the paper, it does not require next month's return to exist, which would look ahead.
"""

import argparse

import pandas as pd
from minimum_variance_study import add_study_options, study

from factorsieve import InputError
from factorsieve_adapters.french import download_french

NEEDED = ["permno", "date", "ret", "prc", "shrout"]
CURRENT = {"mthcaldt": "date", "mthret": "ret", "mthprc": "prc"}
SCREENS = {
    "shrcd": [10, 11],
    "exchcd": [1, 2, 3],
    "sharetype": ["NS"],
    "securitytype": ["EQTY"],
    "securitysubtype": ["COM"],
    "usincflg": ["Y"],
    "issuertype": ["ACOR", "CORP"],
    "primaryexch": ["N", "A", "Q"],
}


def read_crsp(path):
    """A row per month and stock, with its price, and its market value `me` if it may be held."""
    wanted = {*NEEDED, *CURRENT, *SCREENS, "dlret"}
    if path.endswith((".parquet", ".pq")):
        table = pd.read_parquet(path)
    else:
        # As text, since RET has letter codes. `read_panel` reads those, and the dates.
        table = pd.read_csv(path, usecols=lambda name: name.lower() in wanted, dtype=str)
    table = table.rename(columns=str.lower).filter(wanted)
    if "mthret" in table:  # it has the delisting return in it already
        table = table.drop(columns=[*CURRENT.values(), "dlret"], errors="ignore")
        table = table.rename(columns=CURRENT)
    if missing := [name.upper() for name in NEEDED if name not in table]:
        raise InputError(f"{path} lacks {', '.join(missing)}. Export the monthly stock file.")
    # An export with distributions repeats a month for each of them.
    table = table.drop_duplicates()
    price = pd.to_numeric(table["prc"]).abs()  # a negative one is a bid-ask midpoint
    size = price * pd.to_numeric(table["shrout"])
    # A stock that fails a screen keeps its row: it may have been held, and has earned that return.
    for name in SCREENS.keys() & table.columns:
        codes = pd.to_numeric(table[name]) if name.endswith("cd") else table[name].str.strip()
        size = size.where(codes.isin(SCREENS[name]))
    return table.filter(["date", "permno", "ret", "dlret"]).assign(prc=price, me=size)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("crsp", help="a CSV file, perhaps compressed, or a Parquet file")
    parser.add_argument("--french", help="the five factors and RF; by default they are downloaded")
    parser.add_argument("--start", default="1983-01", help="the first month held")
    add_study_options(parser)
    parser.set_defaults(asset="permno", value="ret", size="me", price="prc", end="2021-12")
    parser.set_defaults(sector=None, no_value_weights=False)
    options = parser.parse_args()
    try:
        stocks = read_crsp(options.crsp)
        study(stocks, options.french or download_french("F-F_Research_Data_5_Factors_2x3"), options)
    except (InputError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
