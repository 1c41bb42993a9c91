"""How each family is told its languages, and which of its codes an ordinary one such as `ig` means."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from langcodes import Language, tag_is_valid

from oodnas.data.languages import is_language, language_name, same_language, standard_code, usual_script
from oodnas.errors import SettingsError

_NEAREST = 5
_TASKS = "task_specific_params"


class Direction(NamedTuple):
    """A pair of languages, and the tokens by which a model is told them."""

    src: str
    tgt: str
    before_source: Sequence[int] = ()
    after_source: Sequence[int] = ()  # after its end token
    before_target: Sequence[int] = ()  # the first tokens that the model is made to write


def find_direction(name: str, config: Any, tokenizer: Any, src: str | None, tgt: str | None) -> Direction:
    """Also set the languages in `tokenizer`, so that a saved copy has them."""
    if config.model_type == "marian":
        return _marian(name, tokenizer, src, tgt)
    if not (src and tgt):
        raise _needs_languages(name)
    return _t5(name, config, tokenizer, src, tgt) if config.model_type == "t5" else _m2m(name, tokenizer, src, tgt)


def _t5(name: str, config: Any, tokenizer: Any, src: str, tgt: str) -> Direction:
    tasks = (re.fullmatch(r"translation_(\w+)_to_(\w+)", task) for task in getattr(config, _TASKS, None) or ())
    if pairs := [task.groups() for task in tasks if task]:
        src = choose_code(src, [source for source, _ in pairs], f"{name} translates from")
        tgt = choose_code(tgt, [target for source, target in pairs if source == src], f"{name} translates {src} into")
    for code in (code for code in (src, tgt) if not is_language(code)):
        raise SettingsError(f"'{code[:30]}' is no language. Give a code such as de or ibo.")
    prefix = f"translate {language_name(src)} to {language_name(tgt)}:"
    return Direction(src, tgt, tokenizer.encode(prefix, add_special_tokens=False))


def _m2m(name: str, tokenizer: Any, src: str, tgt: str) -> Direction:
    """M2M-100 has tokens such as `__ig__`. NLLB is the same network, with tokens such as `ibo_Latn`."""
    vocabulary = tokenizer.get_vocab()
    tokens = getattr(tokenizer, "lang_code_to_id", None) or {
        token: index for token, index in vocabulary.items() if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", token)
    }
    source = choose_code(src, tokens, f"{name} translates from")
    target = choose_code(tgt, tokens, f"{name} translates into")
    tokenizer.tgt_lang, tokenizer.src_lang = target, source
    after = [token for token in tokenizer.suffix_tokens if token != tokenizer.eos_token_id]
    return Direction(src, tgt, tokenizer.prefix_tokens, after, [tokens[target]])


def _marian(name: str, tokenizer: Any, src: str | None, tgt: str | None) -> Direction:
    """A model has one target, or a token such as `>>ibo<<` for each. Its source may be a group, such as `mul`."""
    tokens = {token[2:-2]: index for token, index in tokenizer.get_vocab().items() if re.fullmatch(">>.+<<", token)}
    sources, targets = (_stated(label) for label in (tokenizer.source_lang, tokenizer.target_lang))
    targets = list(tokens) or targets
    src, tgt = (code or (known[0] if len(known) == 1 else None) for code, known in ((src, sources), (tgt, targets)))
    if not (src and tgt):
        raise _needs_languages(name)
    choose_code(src, sources or [src], f"{name} translates from")
    target = choose_code(tgt, targets or [tgt], f"{name} translates into")
    return Direction(src, tgt, [tokens[target]] if tokens else [])


def _stated(label: str | None) -> list[str]:
    """Return the languages of a label such as `en` or `fr+es`. A group's label does not list them."""
    codes = (label or "").split("+")
    is_group = any(not is_language(code) or "languages" in language_name(code).lower() for code in codes)
    return [] if is_group else codes


def choose_code(wanted: str, codes: Collection[str], context: str) -> str:
    """Return the model's code for `wanted`. Of several, take the closest in region, variety and script."""
    if wanted in codes:
        return wanted
    best = [code for code in dict.fromkeys(codes) if same_language(wanted, code)]
    for aspect in (lambda code: _exactly(code).territory, lambda code: _exactly(code).language, usual_script):
        best = [code for code in best if aspect(code) == aspect(wanted)] or best
    if len(best) == 1:
        return best[0]
    if best:
        raise SettingsError(f"{context} several kinds of '{wanted}': {_described(best)}. Give one of those codes.")

    def likeness(code: str) -> float:
        ours, theirs = ((one.lower(), language_name(one).lower()) for one in (wanted, code))
        return max(SequenceMatcher(None, one, other).ratio() for one in ours for other in theirs)

    nearest = sorted(dict.fromkeys(codes), key=likeness, reverse=True)[:_NEAREST]
    raise SettingsError(f"{context} no language '{wanted[:30]}'. The nearest that it has: {_described(nearest)}.")


def _exactly(code: str) -> Language:
    """Return the language itself, not the macrolanguage that `same_language` compares."""
    return Language.get(code if tag_is_valid(code) else standard_code(code) if is_language(code) else "und")


def _described(codes: Iterable[str]) -> str:
    return ", ".join(f"{code} ({language_name(code)})" for code in codes)


def _needs_languages(name: str) -> SettingsError:
    return SettingsError(f"{name} knows several languages. Choose with --src and --tgt, or in Python src= and tgt=.")
