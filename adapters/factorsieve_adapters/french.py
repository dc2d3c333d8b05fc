"""Downloads from Kenneth French's data library, which may be used but not redistributed."""

import hashlib
import re
import tempfile
from os import PathLike
from pathlib import Path
from zipfile import is_zipfile

from platformdirs import user_cache_path

from factorsieve import InputError

__all__ = ["LIBRARY", "download_french"]

LIBRARY = "https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp"
"""The address of the library's files."""


def download_french(
    name: str,
    *,
    base_url: str = LIBRARY,
    folder: str | PathLike[str] | None = None,
    refresh: bool = False,
) -> Path:
    """The path of one of the library's files, fetched once. `read_panel` reads it as it is.

    Args:
        name: The file's name before `_CSV.zip`, such as `"49_Industry_Portfolios"`.
        base_url: The address of the library, or of a mirror.
        folder: Where files are kept. By default in the user's cache, apart for each address.
        refresh: Fetch it again, since the library is revised every month.
    """
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} is not a name in the library, as '49_Industry_Portfolios' is.")
    base_url, file = base_url.rstrip("/"), f"{name.removesuffix('_CSV.zip')}_CSV.zip"
    origin = hashlib.sha256(base_url.encode()).hexdigest()[:8]
    path = Path(folder or user_cache_path("factorsieve") / "french" / origin).expanduser() / file
    if path.exists() and not refresh:
        return path
    url = f"{base_url}/{file}"
    try:
        with urlopen(url, timeout=30) as response:
            content = response.read()
    except HTTPError as error:
        raise InputError(f"{url} answered {error.code}. Check the name {name!r}.") from None
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"{url} cannot be fetched: {getattr(error, 'reason', error)}. Check the network, "
            f"or download the file elsewhere and save it as {path}."
        ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        (draft := Path(scratch, file)).write_bytes(content)
        if not is_zipfile(draft):
            raise InputError(f"{url} did not send a zip file. Check the name and the address.")
        draft.replace(path)
    return path
