"""The files of one run, from the check of its inputs to the publication of its results."""

import logging
import shutil
import uuid
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline

from fieldcast.config.settings import EXECUTION_KEYS, INPUT_DATASETS, Settings
from fieldcast.datasets.checkpoints import CheckpointsDataset
from fieldcast.datasets.inputs import InputDataset, SavedModelDataset
from fieldcast.errors import InputError, quote_names
from fieldcast.io.atomic import replace_directory
from fieldcast.io.manifest import RUN_RECORD_NAME, Manifest, compute_checksums, holds_real_results, is_example
from fieldcast.outputs.fingerprints import compute_fingerprints, strip_transcoding
from fieldcast.outputs.proxies import CachingProxy, RecordingProxy, StagingProxy
from fieldcast.outputs.staging import complete_staging_directory, get_staging_directory
from fieldcast.reporting.records import create_provenance

logger = logging.getLogger(__name__)

_PROVENANCE = "provenance"


class RunOutputs:
    """Redirects a run's datasets so that it never loads a stale one and publishes each result directory whole.

    Args:
        settings: The run's settings.
        catalog: The run's catalog, whose datasets `prepare` replaces with proxies.
        graph: The requested pipelines, before any filter such as `--from-nodes`.
        registry: Every registered pipeline. Each has a result directory of its name.
    """

    def __init__(
        self, settings: Settings, catalog: DataCatalog, graph: Pipeline, registry: Mapping[str, Pipeline]
    ) -> None:
        self._settings, self._catalog, self._graph = settings, catalog, graph
        self._free_inputs, self._outputs = graph.inputs(), graph.all_outputs()
        self.directories = [settings.output / name for name in registry]
        outputs = {name for pipeline in registry.values() for name in pipeline.all_outputs()}
        self._paths = {name: path for name in outputs if (path := self._find_filepath(name))}
        self._proxies: dict[str, CachingProxy] = {}
        self._input_paths: list[Path] = []
        self._is_simulated = False

    def prepare(self, pipeline: Pipeline) -> Pipeline:
        """Install the proxies, and return `pipeline` plus the nodes that rebuild its absent or stale inputs."""
        self._fingerprints = compute_fingerprints(self._graph, self._describe_free_inputs())
        for name in self._graph.datasets():
            if proxy := self._create_proxy(name):
                self._proxies[name] = proxy
                # `catalog[name] = proxy` accepts only an AbstractDataset, and discards the dataset's validator.
                self._catalog._datasets[name] = proxy  # type: ignore[assignment]
        upstream_nodes = self._find_upstream_nodes(pipeline)
        pipeline = Pipeline([pipeline, *upstream_nodes]) if upstream_nodes else pipeline
        self._protect_real_results(pipeline)
        if upstream_nodes:
            names = sorted(node.name for node in upstream_nodes)
            logger.info("Also running %s, whose stored outputs are absent or stale.", quote_names(names))
        load_counts = Counter(name for node in pipeline.nodes for name in node.inputs)
        for name, proxy in self._proxies.items():
            proxy.remaining_load_count = load_counts[name]
        return pipeline

    def list_reported_directories(self, pipeline: Pipeline) -> list[Path]:
        """Return the result directories whose `run.json` is an output of `pipeline`."""
        paths = {self._paths.get(name) for name in pipeline.all_outputs()}
        return [directory for directory in self.directories if directory / RUN_RECORD_NAME in paths]

    def publish(self) -> dict[Path, bool]:
        """Replace each result directory that the run saved to, and return for each whether `run.json` is new."""
        staged: dict[Path, Manifest] = {}
        for proxy in self._list_staging_proxies(self._graph):
            if record := proxy.read_staged_record():
                staged.setdefault(proxy.directory, Manifest({}, self._is_simulated)).datasets[proxy.name] = record
        for directory, manifest in staged.items():
            paths = {name: path for name, path in self._paths.items() if path.is_relative_to(directory)}
            complete_staging_directory(directory, manifest, self._fingerprints, paths, self._input_paths)
        for directory in staged:
            replace_directory(get_staging_directory(directory), directory)
        is_reported = {directory: RUN_RECORD_NAME in manifest.checksums for directory, manifest in staged.items()}
        for name in self._free_inputs:
            dataset = self._catalog.get(name)
            if isinstance(dataset, CheckpointsDataset) and is_reported.get(self._settings.output / dataset.path.name):
                shutil.rmtree(dataset.path, ignore_errors=True)
        return is_reported

    def _find_filepath(self, name: str) -> Path | None:
        """Return the path of an unversioned local dataset, with the output directory spelled as in the setting."""
        config = self._catalog.config_resolver.resolve_pattern(name)
        filepath = config.get("filepath")
        if not isinstance(filepath, str) or "://" in filepath or config.get("versioned"):
            return None
        path, output = Path(filepath), self._settings.output
        return output / path.relative_to(output.absolute()) if path.is_relative_to(output.absolute()) else path

    def _get_input_datasets(self) -> dict[str, InputDataset]:
        names = dict.fromkeys([*INPUT_DATASETS.values(), *sorted(self._free_inputs)])
        datasets = {name: self._catalog.get(name) for name in names if name in self._free_inputs}
        return {name: dataset for name, dataset in datasets.items() if isinstance(dataset, InputDataset)}

    def _describe_free_inputs(self) -> dict[str, Any]:
        """Return a value for each free input that changes with its content, and supply the dataset `provenance`."""
        descriptions: dict[str, Any] = {}
        all_checksums: dict[str, str] = {}
        data_checksums: dict[str, str] = {}
        for name, dataset in self._get_input_datasets().items():
            checksums = dataset.compute_checksums()
            descriptions[name] = [dataset.format, dataset.settings, checksums]
            self._input_paths += [*dataset.paths, *map(Path, checksums)]
            all_checksums |= checksums
            data_checksums |= {} if isinstance(dataset, SavedModelDataset) else checksums
        self._is_simulated = is_example(data_checksums)
        settings = self._settings.model_dump(mode="json")
        if _PROVENANCE in self._free_inputs:
            provenance = create_provenance(settings, all_checksums, self._is_simulated)
            self._catalog.save(_PROVENANCE, provenance)
            descriptions[_PROVENANCE] = [all_checksums, settings | dict.fromkeys(EXECUTION_KEYS)]
        for name in self._free_inputs - descriptions.keys():
            descriptions[strip_transcoding(name)] = self._describe_free_input(name)
        return descriptions

    def _describe_free_input(self, name: str) -> Any:
        dataset = self._catalog.get(name)
        key = name.removeprefix("params:").split(".")[0]
        if isinstance(dataset, CheckpointsDataset) or (name.startswith("params:") and key in EXECUTION_KEYS):
            return None
        if isinstance(dataset, MemoryDataset) and name.startswith(("params:", "parameters")):
            return dataset.load()
        if path := self._find_filepath(name):
            self._input_paths.append(path)
            return [self._catalog.config_resolver.resolve_pattern(name), compute_checksums(path, path.parent)]
        # The content cannot be verified, so nothing that derives from it is reused.
        return uuid.uuid4()

    def _create_proxy(self, name: str) -> CachingProxy | None:
        dataset, path = self._catalog.get(name), self._paths.get(name)
        if isinstance(dataset, InputDataset):
            return CachingProxy(dataset=dataset)
        if dataset is None or path is None or name not in self._outputs:
            return None
        arguments: dict[str, Any] = {
            "dataset": dataset,
            "name": name,
            "filepath": path,
            "fingerprint": self._fingerprints[strip_transcoding(name)],
            "output_directory": self._settings.output,
        }
        directory = next((each for each in self.directories if each in path.parents), None)
        if directory is None:
            return RecordingProxy(**arguments)
        staged_path = get_staging_directory(directory) / path.relative_to(directory)
        config = self._catalog.config_resolver.resolve_pattern(name) | {"filepath": staged_path.as_posix()}
        return StagingProxy(**arguments, directory=directory, staged_dataset=AbstractDataset.from_config(name, config))

    def _find_upstream_nodes(self, pipeline: Pipeline) -> set[Node]:
        producers = {strip_transcoding(name): node for node in self._graph.nodes for name in node.outputs}
        selected, pending = set(pipeline.nodes), list(pipeline.inputs())
        while pending:
            name = pending.pop()
            node, proxy = producers.get(strip_transcoding(name)), self._proxies.get(name)
            if node and node not in selected and not (proxy and proxy.exists()):
                selected.add(node)
                pending += node.inputs
        return selected - set(pipeline.nodes)

    def _list_staging_proxies(self, pipeline: Pipeline) -> list[StagingProxy]:
        proxies = (self._proxies.get(name) for node in pipeline.nodes for name in node.outputs)
        return [proxy for proxy in proxies if isinstance(proxy, StagingProxy)]

    def _protect_real_results(self, pipeline: Pipeline) -> None:
        directories = {proxy.directory for proxy in self._list_staging_proxies(pipeline)}
        if self._is_simulated and (directory := min(filter(holds_real_results, directories), default=None)):
            raise InputError(
                f"This run would use the simulated example, and {directory} holds results from real data. "
                "Name your input files, or choose another output directory."
            )
