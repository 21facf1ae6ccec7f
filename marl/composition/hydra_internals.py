"""All that marl takes from Hydra's private parts. Read it again before raising Hydra's bound."""

from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra as Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra._internal.utils import get_args_parser as get_args_parser
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.plugins.config_source import ConfigSource

from marl.composition import yaml_files


def search_path(main: str, *sources: type[ConfigSource]) -> ConfigSearchPath:
    """Start Hydra as `@hydra.main` would, with more kinds of source."""
    if version.getbase() in (None, version._UNSPECIFIED_):
        version.setbase("1.3")
    setup_globals()
    Plugins.instance()
    for source in sources:
        SourcesRegistry.instance().register(source)
    return create_config_search_path(main)


class ConfigLoader(ConfigLoaderImpl):
    """Adds to `written` the text of each config that it reads."""

    written: list[str]

    def _load_single_config(self, default: Any, repo: Any) -> Any:
        loaded = super()._load_single_config(default, repo)
        if not loaded.is_schema_source:
            self.written.append(str(loaded.config))
        return loaded


class FileSource(FileConfigSource):
    def file_and_header(self, config_path: str) -> tuple[Path, dict[str, str | None]]:
        path = Path(self.path, self._normalize_file_name(config_path))
        return path, self._get_header_dict(yaml_files.text_of(path))
