"""Untranslated text that a model turns into training pairs: reading it, checking it, and storing its translation."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch

from oodnas.config.settings import Settings
from oodnas.corpora.checks import likeness, trigrams
from oodnas.corpora.formats.lines import read_lines
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import Languages, tidy
from oodnas.data.lexicon.table import lexicon_path
from oodnas.data.prepared import PreparedData
from oodnas.documents import format_of_file
from oodnas.errors import DataError, SettingsError
from oodnas.storage.files import cache_folder, file_digest, fingerprint
from oodnas.storage.run_folder import read_pairs, write_pairs
from oodnas.translation.corrections import corrections_path
from oodnas.translation.loading import load_translator, named_model, text_config, weights_digest
from oodnas.translation.translator import BaseTranslator

_SAMPLE, _ENOUGH_LETTERS, _LEAST_LIKENESS = 1000, 3000, 0.36  # for checking the text's language


class MonolingualText:
    def __init__(self, settings: Settings, key: str, path: str, side: int) -> None:
        """`key` is the setting that names the file. `side` is 0 for the source language, and 1 for the target."""
        self.key, self.side, self.languages = key, side, (settings.data.src, settings.data.tgt)
        self.file = InputFile(Path(path).expanduser(), encoding=settings.data.encoding)
        if not self.file.path.is_file():
            raise DataError(f"{key}: {self.file} is no file. Give one, with a sentence on each line.")
        try:
            is_plain = format_of_file(self.file) == "text"
        except DataError:
            is_plain = False
        if not is_plain:
            raise DataError(f"{key}: {self.file} is not plain text. Save its text with a sentence on each line.")

    def lines(self) -> list[str]:
        """Return the distinct lines that have text."""
        return list(dict.fromkeys(filter(None, map(tidy, read_lines(self.file)))))

    def digest(self) -> str:
        if not self.lines():
            raise DataError(f"{self.key}: {self.file} is empty. Give a file with a sentence on each line.")
        return file_digest(self.file.path)[-16:]

    def check_language(self, data: PreparedData) -> None:
        """Refuse a text that is more like the training corpus's other side, or like neither."""
        text = trigrams(islice(read_lines(self.file), _SAMPLE))
        pairs, size = data.train.sample(_SAMPLE).decode(data.tokenizer), text.total()
        own, other = (likeness(text, trigrams(pair[side] for pair in pairs)) for side in (self.side, 1 - self.side))
        if (other > 1.2 * own and size >= _ENOUGH_LETTERS / 20) or (size >= _ENOUGH_LETTERS and own < _LEAST_LIKENESS):
            is_swapped = other > max(own, _LEAST_LIKENESS)
            found = f"reads as {self.languages[1 - self.side]}" if is_swapped else "does not look like it"
            raise DataError(
                f"{self.key} must be in the {('source', 'target')[self.side]} language, {self.languages[self.side]}, "
                f"and {self.file} {found}. Give another file. If this one is right, add data.check_languages=false."
            )


class NamedModel:
    """The model that the setting `key` names. It is loaded only if it has to translate."""

    def __init__(self, key: str, name: str, languages: Languages | None, device: torch.device) -> None:
        """Without `languages`, the model's own will do."""
        self.key, self.name, self.device = key, name, device
        self.folder = named_model(name, key, with_weights=False)
        src, tgt = languages or (None, None)
        try:
            self.config = text_config(name, src, tgt, device, adds_languages=key == "init_from")
        except SettingsError as error:
            raise SettingsError(f"{key}: {error}") from error

    @cached_property
    def digest(self) -> str:
        return weights_digest(named_model(self.name, self.key))

    @cached_property
    def translator(self) -> BaseTranslator:
        return load_translator(
            self.name, str(self.device), self.config.src, self.config.tgt, adds_languages=self.key == "init_from"
        )

    def cache_file(self, lines: Sequence[str], real_text: bool = True) -> Path:
        paths = lexicon_path(self.folder), corrections_path(self.folder, (self.config.src, self.config.tgt))
        words = [file_digest(path) for path in paths if path.is_file()]
        key = fingerprint([self.digest, self.config.model_dump(), real_text, lines, *words])
        return cache_folder() / "translations" / f"{key}.tsv"

    def translate(self, lines: list[str], real_text: bool = True, progress: str | None = None) -> list[str]:
        """The translations are cached, so that other runs with this model share them."""

        def translate(lines: list[str]) -> list[str]:
            decode = self.config.decode.model_dump(exclude={"real_text"})
            return self.translator.translate(lines, split=real_text, protect=real_text, progress=progress, **decode)

        return stored_translations(self.cache_file(lines, real_text), lines, translate)


def stored_translations(path: Path, lines: list[str], translate: Callable[[list[str]], list[str]]) -> list[str]:
    """Return the translations stored at `path`, or make and store them. Each row is a translation and its line."""
    try:
        stored = read_pairs(path)
    except (FileNotFoundError, UnicodeError):
        stored = []
    if [line for _, line in stored] != lines:
        write_pairs(path, stored := list(zip(map(tidy, translate(lines)), lines, strict=True)))
    return [translation for translation, _ in stored]
