"""Normalization and validation of class names."""

import subprocess
import sys
from collections import defaultdict

import pytest

import regio
from regio_indexer.label.class_names import casefold_class_name, clean_class_name
from tests.processes import REGIO_COMMAND


def test_casefolding_agrees_with_sql_lower(sql):
    cased = [c for c in map(chr, range(sys.maxunicode)) if c.lower() != c.upper()]
    names = [clean_class_name(f"{before}{letter}") for letter in cased for before in ("", "a")]
    keys_by_lowercase = defaultdict(set)
    for name, lower in sql.execute("SELECT n, lower(n) FROM unnest(%s::text[]) n", [names]):
        keys_by_lowercase[lower].add(casefold_class_name(name))
    assert [keys for keys in keys_by_lowercase.values() if len(keys) > 1] == []


def test_invisible_characters_are_stripped_except_joiners(photos):
    persian = "\u06a9\u062a\u0627\u0628\u200c\u0647\u0627"
    photos.classes.add("\ufeffdog\u200b", "\u202edo\u00adg", "red\u00a0\u2060 bus", persian)
    assert [entry.name for entry in photos.classes] == ["dog", "red bus", persian]


@pytest.mark.parametrize("name", ["\u200b", "\u200d", "\u3164", "a\x7f", "a\x9b31m", "a\x1b"])
def test_invisible_name_or_control_character_is_rejected(photos, name):
    with pytest.raises(regio.InvalidError, match="no class name"):
        photos.classes.add(name)


@pytest.mark.parametrize("command", ["classes add", "search", "tokens create"])
def test_non_utf8_argument_is_reported(photos, shared_data_directory, command):
    collection_option = [] if "tokens" in command else ["--collection", photos.name]
    arguments = [
        *REGIO_COMMAND,
        *command.split(),
        b"caf\xe9",
        "--data",
        shared_data_directory,
        *collection_option,
    ]
    stderr = subprocess.run(arguments, capture_output=True, text=True).stderr
    assert stderr.startswith("regio: an argument is not UTF-8 (it has the byte 0xe9)")


def test_dotted_capital_i_and_lowercase_i_are_one_class(photos):
    photos.classes.add("\u0130")
    photos.classes.add("i")
    assert [entry.name for entry in photos.classes] == ["\u0130"]
