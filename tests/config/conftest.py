import pytest

from sg_unblocker.config.load import load_config
from sg_unblocker.model.errors import UsageError


@pytest.fixture
def load(tmp_path):
    def load_it(source):
        path = tmp_path / "policy.yaml"
        path.write_bytes(source.encode() if isinstance(source, str) else source)
        return load_config(path)

    return load_it


@pytest.fixture
def refusal(load, tmp_path):
    """The message that a file is refused with."""

    def refuse(source):
        with pytest.raises(UsageError) as caught:
            load(source)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refuse
