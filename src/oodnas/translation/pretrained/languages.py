"""How each family is told its languages, and which of its codes an ordinary one such as `ig` means."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from langcodes import Language, tag_is_valid
from langcodes.data_dicts import MACROLANGUAGES

from oodnas.corpora.languages import is_language, language_name, same_language, standard_code, usual_script
from oodnas.errors import SettingsError

_NEAREST = 5
_TASKS = "task_specific_params"
_OPUS_CODES = {"pob": "pt-BR", "jap": "ja", "zhs": "zh-Hans", "zht": "zh-Hant", "ze_zh": "zh", "ze_en": "en"}
# The code of each of these macrolanguages means one standard form, so it does not stand for its other members.
_HAVE_A_STANDARD = ("ar", "az", "et", "ku", "lv", "ms", "ne", "no", "sq", "sw", "uz", "zh")


class Direction(NamedTuple):
    """A pair of languages, and the tokens by which a model is told them."""

    src: str
    tgt: str
    before_source: Sequence[int] = ()
    after_source: Sequence[int] = ()  # after its end token
    before_target: Sequence[int] = ()  # the first tokens that the model is made to write


class LanguageTokens:
    """Finds a model's tokens for a pair of languages. For fine-tuning, it `adds` those that the tokeniser lacks."""

    def __init__(self, name: str, config: Any, tokenizer: Any, adds: bool = False) -> None:
        self.name, self.config, self.tokenizer, self.adds = name, config, tokenizer, adds
        self.lacking: list[str] = []  # languages
        self.added: dict[int, list[int]] = {}  # by the id of a new token: those of the model's own languages

    def direction(self, src: str | None, tgt: str | None) -> Direction:
        """Also set the languages in the tokeniser, so that a saved copy has them."""
        if self.config.model_type == "marian":
            return self._marian(src, tgt)
        if not (src and tgt):
            raise _needs_languages(self.name)
        return self._t5(src, tgt) if self.config.model_type == "t5" else self._m2m(src, tgt)

    def _t5(self, src: str, tgt: str) -> Direction:
        """T5 is told its task in words. MADLAD is the same network, with a token such as `<2ha>` for each target."""
        for code in (code for code in (src, tgt) if not is_language(code)):
            raise SettingsError(f"'{code[:30]}' is no language. Give a code such as de or ibo.")
        if tokens := self._tokens("<2(.+)>"):
            prefix = f"<2{self._with_token(tgt, tokens, 'into', '<2{}>')}>"
        else:
            names = getattr(self.config, _TASKS, None) or ()
            tasks = (re.fullmatch(r"translation_(\w+)_to_(\w+)", name) for name in names)
            if pairs := [task.groups() for task in tasks if task]:
                src = self._own(src, [source for source, _ in pairs], "from") or src
                tgt = self._own(tgt, [target for source, target in pairs if source == src], f"{src} into") or tgt
            prefix = f"translate {language_name(src)} to {language_name(tgt)}:"
        return Direction(src, tgt, self.tokenizer.encode(prefix, add_special_tokens=False))

    def _m2m(self, src: str, tgt: str) -> Direction:
        """M2M-100 has tokens such as `__ig__`. NLLB is the same network, with tokens such as `ibo_Latn`."""
        tokenizer, fixed = self.tokenizer, getattr(self.tokenizer, "lang_code_to_id", {})
        tokens = self._tokens("__([a-z]{2,3})__") | fixed if fixed else self._tokens("([a-z]{3}_[A-Z][a-z]{3})")
        source = self._with_token(src, tokens, "from", "__{}__" if fixed else "{}")
        target = self._with_token(tgt, tokens, "into", "__{}__" if fixed else "{}")
        # M2M-100's tokeniser takes no new code. Its choice does not change how it cuts a text.
        tokenizer.tgt_lang, tokenizer.src_lang = (one if one in (fixed or tokens) else "en" for one in (target, source))
        told = [tokens[source]]
        return Direction(src, tgt, *((told, []) if tokenizer.prefix_tokens else ([], told)), [tokens[target]])

    def _marian(self, src: str | None, tgt: str | None) -> Direction:
        """A model has one target, or a token such as `>>ibo<<` for each. Its source may be a group, such as `mul`."""
        tokenizer, tokens = self.tokenizer, self._tokens(">>(.+)<<")
        sources, targets = _stated(tokenizer.source_lang), list(tokens) or _stated(tokenizer.target_lang)
        src, tgt = (code or (own[0] if len(own) == 1 else None) for code, own in ((src, sources), (tgt, targets)))
        if not (src and tgt):
            raise _needs_languages(self.name)
        if sources and not self._own(src, sources, "from"):
            tokenizer.source_lang = src
        if tokens:
            return Direction(src, tgt, [tokens[self._with_token(tgt, tokens, "into", ">>{}<<")]])
        if targets and not self._own(tgt, targets, "into"):
            tokenizer.target_lang = tgt
        return Direction(src, tgt)

    def _tokens(self, pattern: str) -> dict[str, int]:
        """Return the ids of the tokens that match, by the code in each."""
        matches = re.compile(pattern).fullmatch
        return {found[1]: index for token, index in self.tokenizer.get_vocab().items() if (found := matches(token))}

    def _own(self, wanted: str, codes: Collection[str], side: str) -> str | None:
        """Return the model's code, or None for a language that is being added."""
        if self.adds and is_language(wanted) and not _matching(wanted, codes):
            self.lacking.append(wanted)
            return None
        return choose_code(wanted, codes, f"{self.name} translates {side}")

    def _with_token(self, wanted: str, tokens: dict[str, int], side: str, form: str) -> str:
        """Return the model's code. A new one, written as the others are, is added to `tokens` and the tokeniser."""
        if code := self._own(wanted, tokens, side):
            return code
        code = standard_code(wanted)
        if form == "{}":
            code = f"{Language.get(code).to_alpha3()}_{usual_script(wanted)}"
        elif code in tokens:  # in another script
            raise SettingsError(f"{self.name} has one token for '{code}'. Give that code.")
        others = [index for index in tokens.values() if index not in self.added]
        self.tokenizer.add_tokens([form.format(code)], special_tokens=True)
        tokens[code] = self.tokenizer.convert_tokens_to_ids(form.format(code))
        self.added[tokens[code]] = sorted(others)
        return code


def _stated(label: str | None) -> list[str]:
    """Return the languages of a label such as `en` or `fr+es`. A group's, such as `roa` or `ROMANCE`, lists none."""
    codes = [_OPUS_CODES.get(code, code) for code in (label or "").split("+")]
    is_group = any(
        code.isupper() or not is_language(code) or re.search("(?i)languages|creoles", language_name(code))
        for code in codes
    )
    return [] if is_group else codes


def choose_code(wanted: str, codes: Collection[str], context: str) -> str:
    """Return the model's code for `wanted`."""
    if len(best := _matching(wanted, codes)) == 1:
        return best[0]
    if best:
        raise SettingsError(f"{context} several kinds of '{wanted}': {_described(best)}. Give one of those codes.")

    def likeness(code: str) -> float:
        ours, theirs = ((one.lower(), language_name(one).lower()) for one in (wanted, code))
        return max(SequenceMatcher(None, one, other).ratio() for one in ours for other in theirs)

    nearest = sorted(dict.fromkeys(codes), key=likeness, reverse=True)[:_NEAREST]
    raise SettingsError(f"{context} no language '{wanted[:30]}'. The nearest that it has: {_described(nearest)}.")


def _matching(wanted: str, codes: Collection[str]) -> list[str]:
    """Return the codes for `wanted` that are closest in region, variety and script."""
    if wanted in codes:
        return [wanted]
    meant = {code: _OPUS_CODES.get(code, code) for code in codes}
    best = [code for code in meant if same_language(wanted, meant[code])]
    best = best or [code for code in meant if _includes(wanted, meant[code]) or _includes(meant[code], wanted)]
    for aspect in (lambda code: _exactly(code).territory, lambda code: _exactly(code).language, usual_script):
        best = [code for code in best if aspect(meant[code]) == aspect(wanted)] or best
    return best


def _includes(macrolanguage: str, member: str) -> bool:
    """Pashto (`ps`) includes Southern Pashto (`pbt`), and Serbo-Croatian (`sh`) includes Croatian."""
    code = "sh" if macrolanguage.startswith("hbs") else standard_code(macrolanguage)
    return code not in _HAVE_A_STANDARD and MACROLANGUAGES.get(standard_code(member)) == code


def _exactly(code: str) -> Language:
    """Return the language itself, not the macrolanguage that `same_language` compares."""
    return Language.get(code if tag_is_valid(code) else standard_code(code) if is_language(code) else "und")


def _described(codes: Iterable[str]) -> str:
    return ", ".join(f"{code} ({language_name(code)})" for code in codes)


def _needs_languages(name: str) -> SettingsError:
    return SettingsError(f"{name} knows several languages. Choose with --src and --tgt, or in Python src= and tgt=.")
