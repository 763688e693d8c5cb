import gettext
import shutil
import subprocess

from django.core.management import call_command

from tests.harness import ROOT, program

CATALOGUE = "locale/zh_Hans/LC_MESSAGES/django"


def translations(path):
    with path.open("rb") as file:
        return {key: text for key, text in gettext.GNUTranslations(file)._catalog.items() if key}


def test_every_marked_text_is_translated_and_compiled(tmp_path, monkeypatch):
    msgfmt, msgattrib = (program(name, install="gettext") for name in ("msgfmt", "msgattrib"))
    copy = tmp_path / "console"
    shutil.copytree(ROOT / "console", copy, ignore=shutil.ignore_patterns("__pycache__", "static"))
    monkeypatch.chdir(copy)
    call_command("makemessages", all=True, no_obsolete=True, verbosity=0)

    for which in ("--untranslated", "--only-fuzzy"):
        lacking = subprocess.check_output([msgattrib, which, f"{CATALOGUE}.po"], text=True)
        assert not lacking, f"Run `make messages`, and translate these:\n{lacking}"
    subprocess.run([msgfmt, "--check", "--output-file", "fresh.mo", f"{CATALOGUE}.po"], check=True)
    assert translations(copy / f"{CATALOGUE}.mo") == translations(copy / "fresh.mo"), "Run `make messages`."
