import pytest

from fuzzing import damaged, is_accepted, valid_files

FILES = valid_files()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_with_a_message(name):
    assert is_accepted(name, FILES[name])
    assert not all([is_accepted(name, damaged(FILES[name], seed)) for seed in range(40)])  # noqa: C419


@pytest.mark.parametrize(
    ("offset", "byte"), [(6, 110), (8, 1), (10, 99)], ids=["newer", "locked", "packed"]
)
def test_an_archive_that_zipfile_cannot_open_is_refused(offset, byte):
    content = bytearray(FILES["log.npz"])
    content[content.index(b"PK\x01\x02") + offset] = byte
    assert not is_accepted("log.npz", bytes(content))
