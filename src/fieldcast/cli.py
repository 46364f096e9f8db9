"""The `fieldcast` command. It defers slow imports until a subcommand needs them."""

import ast
import shutil
from pathlib import Path
from typing import Any

import click

import fieldcast
from fieldcast.command_errors import translate_errors
from fieldcast.errors import InputError
from fieldcast.imports import block_import, reduce_gc_work, suspend_gc
from fieldcast.locations import DEFAULT_OUTPUT, EXAMPLE, PACKAGE

_PATH = click.Path(path_type=Path)
_PAPER_DATA = Path("data/01_raw/papers")

# Kedro adds the commands of a project's `cli` to its own. The commands of `main` are not Kedro commands.
cli = click.Group("fieldcast")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands.get(cmd_name) or self.commands.get(cmd_name.replace("-", "_"))

    def invoke(self, ctx: click.Context) -> Any:
        with translate_errors():
            return super().invoke(ctx)


class _PipelineCommand(click.Command):
    """Accepts several files after one repeatable FILE option, as a shell passes them when it expands a glob."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        file_options = {each.opts[0] for each in self.params if each.multiple and each.metavar == "FILE"}
        expanded: list[str] = []
        option = ""
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option in file_options and expanded[-1] != option:
                expanded.append(option)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(fieldcast.__version__, prog_name="fieldcast")
def main() -> None:
    """Genomic prediction for plant breeders. Without input files, a pipeline runs on a simulated example."""


def _describe_pipelines() -> dict[str, str]:
    """Return the first line of each pipeline package's docstring by pipeline name, without importing the package."""
    return {
        path.parent.name: (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        for path in sorted(PACKAGE.glob("pipelines/*/__init__.py"))
    }


def _add_pipeline_command(name: str, description: str) -> None:
    @main.command(name, cls=_PipelineCommand, help=description, short_help=description)
    @click.option(
        "--genotypes",
        metavar="FILE",
        multiple=True,
        help="Markers: a table, VCF, PLINK, HapMap, DArT, Flapjack or RData. Repeat for several.",
    )
    @click.option("--kinship", metavar="FILE", multiple=True, help="A kinship matrix. Repeat for several.")
    @click.option("--phenotypes", metavar="FILE", multiple=True, help="Field results: files or a glob.")
    @click.option("--pedigree", metavar="FILE", help="Each line's female and male parent.")
    @click.option("--hybrids", metavar="FILE", help="Each F1 hybrid's female and male parent.")
    @click.option(
        "--from-model",
        metavar="DIR",
        hidden=name not in ("predict", "cross"),
        help="A saved model, in place of phenotypes.",
    )
    @click.option("--environments", metavar="FILE", help="Each environment's site, year and covariates.")
    @click.option("--weather", metavar="FILE", help="Daily weather for each environment.")
    @click.option("--map", metavar="FILE", help="A linkage map in centimorgans.")
    @click.option("--output", metavar="DIR", help="Where results go.  [default: data/08_reporting]")
    @click.option("--trait", "traits", metavar="NAME", multiple=True, help="Repeat for several.  [default: all]")
    @click.option("--model", "models", metavar="NAME", multiple=True, help="Repeat for several.")
    @click.option(
        "--set",
        "assignments",
        metavar="KEY=VALUE",
        multiple=True,
        help="Any setting; see `fieldcast settings`.",
    )
    @click.option("--config", metavar="FILE", type=_PATH, help="A study file; see `fieldcast init`.")
    @click.option("--verbose", is_flag=True, help="Show Kedro's log.")
    def run_command(
        config: Path | None,
        assignments: tuple[str, ...],
        verbose: bool,
        **options: Any,
    ) -> None:
        from fieldcast.parameters.nested import merge_settings
        from fieldcast.parameters.study_file import parse_assignment, read_study_file
        from fieldcast.runner import load_project, run_pipeline

        settings = read_study_file(config) if config else {}
        for key, value in options.items():
            if value not in (None, ()):
                settings[key] = list(value) if isinstance(value, tuple) else value
        for text in assignments:
            settings = merge_settings(settings, parse_assignment(text))
        # Kedro's dependency dynaconf imports Flask if it can, for an extension that Kedro does not use.
        with suspend_gc(), block_import("flask"):
            load_project(name)
            reduce_gc_work()
        run_pipeline(name, settings, verbose)


for _name, _description in _describe_pipelines().items():
    _add_pipeline_command(_name, _description)


@main.command("init", short_help="Write a commented study.yml and the simulated example.")
@click.argument("directory", type=_PATH, default=".")
def write_example(directory: Path) -> None:
    """Write a commented study.yml and the simulated example files into DIRECTORY."""
    sources = [EXAMPLE / "study.yml", *sorted(EXAMPLE.glob("simulated_*"))]
    for source in sources:
        if (directory / source.name).exists():
            raise InputError(f"{directory / source.name} exists already. Move it, or name another directory.")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for source in sources:
            shutil.copyfile(source, directory / source.name)
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}. Name another directory.") from None
    click.echo(f"Wrote the study and its simulated files. Next: fieldcast predict --config {directory / 'study.yml'}")


@main.command("settings")
def print_settings() -> None:
    """List every setting with its default."""
    from fieldcast.parameters.documentation import format_settings_table

    click.echo(format_settings_table())


@main.command("log")
@click.option("--output", type=_PATH, default=DEFAULT_OUTPUT, metavar="DIR", show_default=True)
def log_results(output: Path) -> None:
    """Log stored results to MLflow."""
    from fieldcast.outputs.stored_results import find_results
    from fieldcast.tracking.run_tracker import log_stored_results

    click.echo(f"Logged {', '.join(log_stored_results(find_results(output)))}.")


@main.command("fetch-papers")
@click.option("--from", "source", metavar="DIR|URL", help="A directory or mirror to take the files from.")
@click.option("--to", "--output", "directory", type=_PATH, default=_PAPER_DATA, metavar="DIR", show_default=True)
def fetch_papers(source: str | None, directory: Path) -> None:
    """Download the two papers' data."""
    from fieldcast.papers.fetch import fetch_data_sets

    click.echo("\n".join(fetch_data_sets(directory, source)))


@main.command("reproduce", short_help="Run a paper's data sets, beside its published figures.")
@click.argument("paper", type=click.Choice(["mismatch", "sparse_testing"]))
@click.option("--data", type=_PATH, default=_PAPER_DATA, metavar="DIR", show_default=True)
@click.option("--output", type=_PATH, default="data/08_reporting/papers", metavar="DIR", show_default=True)
def print_reproduction(paper: str, data: Path, output: Path) -> None:
    """Run every data set of PAPER that is present, and print the figures beside the published ones."""
    from fieldcast.papers.reproduce import reproduce_paper

    click.echo(reproduce_paper(paper, data, output))
