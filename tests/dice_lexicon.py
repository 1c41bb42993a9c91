"""The word links of the releases up to format 3. With them, a stored run that invents words can be matched exactly."""

from collections import Counter
from itertools import product

from oodnas.corpora.text import WORD
from oodnas.training.rewriting import Rewriting

_WEAKEST, _COMMON = 0.2, 0.05


class DiceLexicon:
    def __init__(self, pairs):
        sides = [[set(WORD.findall(side)) for side in pair] for pair in pairs]
        ours, theirs = (Counter(word for pair in sides for word in pair[side]) for side in (0, 1))
        together = Counter(link for pair in sides for link in product(*pair))
        dice = {link: 2 * n / (ours[link[0]] + theirs[link[1]]) for link, n in together.items() if n > 1}
        self.strengths = {link: strength for link, strength in dice.items() if strength >= _WEAKEST}
        self.common = {word for word, count in ours.items() if count > _COMMON * len(pairs)}
        self.words = sorted(word for word in ours if not word.isdecimal())

    def links(self, pair):
        linked, possible = {}, product(*(set(WORD.findall(side)) for side in pair))
        strengths = {link: 2 if link[0] == link[1] else self.strengths.get(link, 0) for link in possible}
        for word, other in sorted(filter(strengths.get, strengths), key=lambda link: (strengths[link], link))[::-1]:
            if word not in linked and other not in linked.values():
                linked[word] = other
        return [link for link in linked.items() if link[0] not in self.common]


def invent_words_as_released(patch):
    def rewriting(data, invented_words=0.0, slots=0.0):
        lexicon = DiceLexicon(list(data.training_text()))
        return Rewriting(data.tokenizer, lexicon, data.settings.max_tokens, invented_words, slots)

    patch.setattr(Rewriting, "of", rewriting)
    patch.setattr("oodnas.training.rewriting.linked_words", DiceLexicon.links)
