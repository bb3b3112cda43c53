"""Prints docs/reference/cli.md from the commands' own help."""

import inspect
import re

import click

from harvester.cli.root import root

OPENING = """\
# Command line

<!-- Made by: python -m tests.support.cli_reference >docs/reference/cli.md -->

This page lists every command with its options, as `--help` does. A command that takes `--workspace` uses that
workspace if it is given, otherwise the fleet if `HARVESTER_DATABASE_URL` is set, and otherwise `./harvest`.
`crawl` and `demo` always use a workspace. An option's default is in parentheses.
"""


def page():
    context = click.Context(root, info_name="harvester")
    contents = ", ".join(f"[{name}](#{name})" for name in root.list_commands(context))
    return "\n".join([OPENING, f"{contents}\n", *_sections(context, level=2)])


def _sections(parent, level):
    for name in parent.command.list_commands(parent):
        command = parent.command.get_command(parent, name)
        if command.hidden:
            continue
        context = click.Context(command, parent, info_name=name)
        yield f"{'#' * level} {context.command_path.removeprefix('harvester ')}\n"
        if command.help:
            yield inspect.cleandoc(command.help).replace("\b\n", "") + "\n"
        if isinstance(command, click.Group):
            yield from _sections(context, level + 1)
        else:
            yield f"```\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```\n"
            yield from _options(context)


def _options(context):
    options = [param for param in context.command.params if isinstance(param, click.Option) and not param.hidden]
    if not options:
        return
    yield "| Option | Meaning |\n| --- | --- |"
    for option in options:
        usage, meaning = option.get_help_record(context)
        meaning = re.sub(r"\[(-?\d+)<=x<=(\d+)\]", _range, meaning)
        yield f"| `{_cell(usage)}` | {_cell(meaning)} |"
    yield ""


def _range(bounds):
    """A bound of a billion or more only keeps a number within its database column, so readers are spared it."""
    return f"From {bounds[1]} to {bounds[2]}." if int(bounds[2]) < 10**9 else ""


def _cell(text):
    return " ".join(text.split()).replace("|", r"\|")


if __name__ == "__main__":
    print(page(), end="")
