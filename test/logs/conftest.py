import pytest

from sm_bootstrap.logs.load import load_log


@pytest.fixture
def load(tmp_path):
    """Read text, or a mapping from names to columns, as a CSV log."""

    def read(text, **options):
        if not isinstance(text, str):
            rows = zip(*text.values(), strict=True)
            text = "\n".join(",".join(map(str, row)) for row in [text, *rows])
        (tmp_path / "log.csv").write_bytes(text.encode())
        return load_log(tmp_path / "log.csv", **options)

    return read
