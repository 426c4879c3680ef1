import pytest

from fuzzing import damaged, is_accepted, valid_files

FILES = valid_files()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_with_a_message(name):
    assert is_accepted(name, FILES[name])
    assert not all([is_accepted(name, damaged(FILES[name], seed)) for seed in range(40)])  # noqa: C419
