"""The sizes past which data is refused, before it can exhaust the machine."""

from factorsieve import InputError, usable_memory

LIMITS = {"assets": 500_000, "periods": 100_000, "characteristics": 5_000, "rows": 500_000_000}
_BYTES_PER_ROW = 100  # a date, an asset, a return and the keys that sort them


def check_size(rows: int = 0, characteristics: int = 0, periods: int = 0, assets: int = 0) -> None:
    """Refuse a panel that is past a limit, or that would not fit in memory once it is ranked."""
    counts = {"assets": assets, "periods": periods, "characteristics": characteristics}
    for what, count in (counts | {"rows": rows}).items():
        if count > LIMITS[what]:
            raise InputError(
                f"It has {count:,} {what}, and the limit is {LIMITS[what]:,}. Check that 'date' "
                "and 'asset' name the right columns, or read a part of the data."
            )
    # Characteristics are held twice in float32, as read and as ranked; returns once in float64.
    check_memory(rows * (_BYTES_PER_ROW + 8 * characteristics) + 12 * periods * assets)


def check_memory(needed: int) -> None:
    """Refuse work that needs more bytes than are available."""
    if needed > (available := usable_memory()):
        raise InputError(
            f"Reading it needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} "
            "GB is available. Keep fewer dates or assets, or save it as Parquet and name fewer "
            "'characteristics', with attributes = []."
        )
