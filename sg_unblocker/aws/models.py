"""botocore's service models. Loading them is much of a short command's time."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, Any

from botocore.loaders import JSONFileLoader, Loader, create_loader
from pydantic_core import from_json

# botocore parses every field that its model has. The others would be a quarter of a large audit.
INSTANCE_FIELDS = ("InstanceId", "State", "Tags")


@cache
def model_loader(data_path: str | None) -> Loader:
    paths = create_loader(data_path).search_paths
    return _ModelLoader(paths, _ModelReader(), include_default_search_paths=False)


class _ModelLoader(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore's own checks thousands of files, once for each type of model."""
        folders = filter(os.path.isdir, self.search_paths)
        return sorted({name for folder in folders for name in os.listdir(folder)})  # noqa: PTH208


class _ModelReader(JSONFileLoader):
    """Three times as fast as botocore's own. Should botocore drop this hook, only speed is lost."""

    def _load_file(self, full_path: str, open_method: Callable[[str, str], IO[bytes]]) -> Any:
        if not Path(full_path).is_file():
            return None
        with open_method(full_path, "rb") as file:
            model = from_json(file.read())
        if model.get("metadata", {}).get("serviceId") == "EC2":
            instance = model["shapes"]["Instance"]
            instance["members"] = {name: instance["members"][name] for name in INSTANCE_FIELDS}
        return model
