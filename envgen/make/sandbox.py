"""Renders a team's templates in Jinja's sandbox. They are given plain text, lists and tables, and no object."""

import json
import shlex
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from envgen.model import seal
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.text import did_you_mean
from envgen.project.team_templates import EXTENDABLE, PART, SUFFIX, Templates
from envgen.project.templating import scalar

_TEAMS = EXTENDABLE + SUFFIX
_ENVGENS = f"envgen/{_TEAMS}"
_BLOCKS = ("header", "footer")
_BASE = "{% block header %}{% endblock %}\n{{ _environment }}{% block footer %}{% endblock %}\n"
# conda or conda-lock would act on these, and the lock and `envgen install` would not.
_KEYS_WITH_EFFECT = ("name", "channels", "dependencies", "variables", "platforms", "pip-repositories", "category")


class Sandbox:
    """For one generated folder."""

    def __init__(self, templates: Templates, values: Mapping[str, object]) -> None:
        self.templates, self.values = templates, values
        self.jinja = ImmutableSandboxedEnvironment(
            loader=jinja2.FunctionLoader(self._load), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
        )
        # With chance in a file, --check could never pass.
        del self.jinja.filters["random"], self.jinja.globals["lipsum"]
        self.jinja.filters.update(
            shell=lambda value: shlex.quote(str(value)),
            yaml=lambda value: scalar(str(value)),
            toml=partial(json.dumps, ensure_ascii=False),
        )

    def added_files(self) -> dict[str, str]:
        """The text of each. A template that comes out empty for this folder adds none."""
        texts = {name: self._render(name + SUFFIX) for name in self.templates.files if name != EXTENDABLE}
        return {name: text for name, text in texts.items() if text.strip()}

    def extended(self, environment: str) -> str:
        """The text of an environment.yml with what the team adds to it."""
        if _TEAMS not in self.templates.sources:
            return environment
        self._refuse_what_jinja_would_drop()
        text = self._render(_TEAMS, _environment=environment).rstrip() + "\n"
        self._refuse_other_meaning(environment, text)
        return text

    def _load(self, name: str) -> tuple[str, str, None] | None:
        # The second value is the file's name in a traceback.
        source = _BASE if name == _ENVGENS else self.templates.sources.get(name)
        return None if source is None else (source, name, None)

    def _render(self, name: str, **more: str) -> str:
        with self._mistakes_placed(name):
            text = self.jinja.get_template(name).render(**self.values, **more)
            text.encode()
        # A tag leaves its line empty, and a script must start with its #! line.
        return text.lstrip("\n")

    @contextmanager
    def _mistakes_placed(self, name: str) -> Iterator[None]:
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            is_comment = "comment" in str(error.message)
            fix = "Put shell code such as ${#array} between {% raw %} and {% endraw %}." if is_comment else ""
            raise self._mistake(error.name or name, error.lineno, str(error.message), fix) from None
        except Exception as error:  # A template is a program, and can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            places = [(frame.filename, frame.lineno) for frame in frames if frame.filename in self.templates.sources]
            name, line = places[-1] if places else (name, None)
            raise self._mistake(name, line, self._in_words(error)) from None

    def _in_words(self, error: Exception) -> str:
        if isinstance(error, jinja2.TemplateNotFound):
            return f"there is no template {error.name!r}. {did_you_mean(str(error.name), self._names())}"
        if isinstance(error, jinja2.UndefinedError) and str(error).endswith("' is undefined"):
            return f"{error}. {did_you_mean(str(error).split()[0][1:-1], self.values)}"
        return str(error) or type(error).__name__

    def _names(self) -> list[str]:
        return [*(name for name in self.templates.sources if name.startswith(PART)), _ENVGENS]

    def _mistake(self, name: str, line: int | None, problem: str, fix: str = "") -> EnvgenError:
        place = f"{self.templates.directory / name}{f', line {line}' if line else ''}"
        return EnvgenError(ProjectCode.BAD_TEMPLATE, f"{place}: {problem}", fix)

    def _refuse_what_jinja_would_drop(self) -> None:
        """Of a template that extends another, Jinja silently ignores unknown blocks and the text between blocks."""
        with self._mistakes_placed(_TEAMS):
            tree = self.jinja.parse(self.templates.sources[_TEAMS], _TEAMS)
        parent = tree.find(nodes.Extends)
        if not (parent and isinstance(parent.template, nodes.Const) and parent.template.value == _ENVGENS):
            problem = f'it must start with {{% extends "{_ENVGENS}" %}}.'
            raise self._mistake(_TEAMS, parent.lineno if parent else 1, problem)
        for node in _outside_blocks(tree):
            if isinstance(node, nodes.Block) and node.name not in _BLOCKS:
                problem = f"there is no block {node.name!r}. {did_you_mean(node.name, _BLOCKS)}"
                raise self._mistake(_TEAMS, node.lineno, problem)
            if line := _line_of_output(node):
                raise self._mistake(_TEAMS, line, "this is outside any block, so it would be left out.")

    def _refuse_other_meaning(self, environment: str, text: str) -> None:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        fix = "It may add comments and keys of your own. Packages, channels and variables go into envgen.toml."
        try:
            before, after = (YAML(typ="safe").load(each) for each in (environment, text))
        except (YAMLError, ValueError) as error:
            problem = f"what it writes is not valid YAML: {getattr(error, 'problem', error)}."
            raise self._mistake(_TEAMS, None, problem, fix) from None
        for key in _KEYS_WITH_EFFECT:
            if not isinstance(after, dict) or after.get(key) != before.get(key):
                raise self._mistake(_TEAMS, None, f"it changes `{key}`, which the lock would not follow.", fix)
        if text.count("# envgen-") != environment.count("# envgen-") or not seal.records_of(text):
            raise self._mistake(_TEAMS, None, "comments that start with `# envgen-` are envgen's own.")


def _outside_blocks(parent: nodes.Node) -> Iterator[nodes.Node]:
    """Also the outermost blocks themselves."""
    for node in parent.iter_child_nodes():
        yield node
        if not isinstance(node, nodes.Block | nodes.Macro | nodes.AssignBlock):
            yield from _outside_blocks(node)


def _line_of_output(node: nodes.Node) -> int | None:
    """Where the node first writes more than white space."""
    for part in node.nodes if isinstance(node, nodes.Output) else []:
        if not isinstance(part, nodes.TemplateData):
            return part.lineno
        if part.data.strip():
            return part.lineno + part.data.removesuffix(part.data.lstrip()).count("\n")
    return None
