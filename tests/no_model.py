"""The command line with no key and no server, for the commands that must need no model."""

from frontends.command_line import Shell


def bare_shell(tmp_path_factory, monkeypatch, capsys):
    return Shell(None, tmp_path_factory.mktemp("shell"), monkeypatch, capsys)
