"""Plain text loses nothing: sentences, markers, punctuation, names and markup, whatever the model does with them."""

import random
import re
from collections import Counter
from itertools import accumulate, count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodnas.data.tokenizer import Tokenizer
from oodnas.translation.text.glossary import Glossary
from oodnas.translation.text.handling import Sentence, TextHandler, TextOptions, put_together
from oodnas.translation.text.layout import CODE_END, CODE_SIGNS
from oodnas.translation.text.sentences import SentenceSplitter
from oodnas.translation.text.slots import SLOT
from oodnas.translation.text.spans import Kind
from oodnas.translation.text.vocabularies import SlotVocabulary

WORDS = {"the": "der", "a": "ein", "dog": "Hund", "cat": "Katze", "man": "Mann", "runs": "rennt", "sleeps": "schläft"}
WORDS |= {"sees": "sieht", "black": "schwarz", "green": "grün", "grass": "Gras", "on": "auf", "in": "im", "and": "und"}


@pytest.fixture(scope="module")
def vocabulary():
    rng = random.Random(0)
    lines = [["the", "a", "il", "die", *rng.sample(list(WORDS), 5)] for _ in range(300)]
    pairs = [(" ".join(line) + ". The", " ".join(WORDS.get(word, word) for word in line) + ".") for line in lines]
    return SlotVocabulary(Tokenizer.train(pairs, 450), True)


def careless(text):
    """Like a small model: it keeps only the first sentence, drops all punctuation, and ends with a full stop."""
    words = re.findall(r"[^\W\d_]+|[\x01-\x1b]", re.split(r"[.?!] ", text)[0])
    return " ".join(WORDS.get(word.lower(), word) for word in words) + "."


def backwards(text):
    return " ".join(careless(text)[:-1].split()[::-1]) + "."


@pytest.fixture(scope="module")
def translate(vocabulary):
    def translate(line, model=careless, language="en", **options):
        handler, options = TextHandler(vocabulary, language, 256), TextOptions(**options)
        parts = handler.take_apart(line, options)

        def ids(sentence):
            return vocabulary.encode(model(sentence.masked.text))[:-1]

        sentences = [part for part in parts if isinstance(part, Sentence)]
        phrases = ({phrase: ids(own) for phrase, own in one.phrases.items()} for one in sentences)
        return put_together(parts, (handler.write(one, ids(one), options, next(phrases)) for one in sentences))

    return translate


@pytest.fixture(scope="module")
def sentences(vocabulary):
    def sentences(line, language="en"):
        parts = TextHandler(vocabulary, language, 256).take_apart(line, TextOptions())
        return [part.masked.filled(part.source) for part in parts if isinstance(part, Sentence)]

    return sentences


@pytest.mark.parametrize(
    ("before", "after"),
    [*zip("\"“„«(['‘「（", "\"”“»)]'’」）", strict=True), ("« ", " »"), ("**", "**"), ("<i>", "</i>"), ('"', "")],
)
def test_every_sentence_inside_quotes_or_brackets_is_translated(translate, before, after):
    inside, wanted = "A dog runs. A cat sleeps! A man runs.", "ein Hund rennt. ein Katze schläft! ein Mann rennt."
    assert translate(f"{before}{inside}{after}") == f"{before}{wanted}{after}"
    assert translate(f"A man: {before}{inside}{after} A cat runs.").count("ein") == 5


@pytest.mark.parametrize(
    ("line", "language", "count"),
    [
        ("A man sees approx. 5 kg of grass.", "en", 1),
        ("A man runs. 5 dogs sleep.", "en", 2),
        ("A man holds a gourd. 4 children run.", "en", 2),
        ("A man sees Obi. 4 men run.", "en", 2),
        ("A man eats a fig. 4 children run.", "en", 2),
        ("A man is ill. 4 men run.", "en", 2),
        ("A man holds a gourd. 4, 5 or 6 men run.", "en", 2),
        ("A man holds a gourd. 1,000 men run.", "en", 2),
        ("A man holds a gourd. 20% of them run.", "en", 2),
        ("A man holds a gourd. 4-year-old boys run.", "en", 2),
        ("A man is ill. $4 buys a cure.", "en", 2),
        ("a man holds a gourd. a dog runs.", "en", 2),
        ("A man sees fig. 4 of vol. 2, pp. 3 and eq. 5, max. 2 times.", "en", 1),
        ("Er zahlt ca. 5 Euro für Nr. 4 inkl. 2 Hunde.", "de", 1),
        ("A man is at Acme Inc. A dog runs.", "en", 2),
        ("A man sees dogs, cats etc. The dog runs.", "en", 2),
        ("Dr. Green sees Mrs. J. R. Smith, e.g. on Jan. 5.", "en", 1),
        ("It sees: • A dog runs • A cat sleeps", "en", 3),
        ("It is plan B. The dog runs.", "en", 2),
        ('"Stop!" he said. A dog runs.', "en", 2),
        ("Er lebte im 19. Jahrhundert und starb am 3. Mai.", "de", 1),
        ("Er kam 2019. Hunde rennen. Er ist 19. Die Katze nicht.", "de", 4),
        ("Ludwig XIV. König war z. B. reich.", "de", 1),
        ("Voici M. Dupont et Mme. Martin. Il court.", "fr", 2),
        ("Narodil se 3. Května.", "cs", 1),
    ],
)
def test_a_full_stop_ends_a_sentence_only_where_it_should(sentences, line, language, count):
    assert len(sentences(line, language)) == count


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("am", ["ሰው መጣ፡፡ ", "ውሻ፡ ሄደ፡፡", "ማን ነው፧ ", "እኔ፣ ነኝ።"]),
        ("ti", ["ሰብ መጺኡ። ", "ከልቢ ከይዱ።"]),
        ("km", ["ខ្ញុំទិញត្រី សាច់។ល។ នៅផ្សារ។ ", "គាត់ដេក៕"]),
        ("bo", ["ཁྱི་རྒྱུག་གི་འདུག། །", "ང་འགྲོ་གི་ཡིན། ", "ཁོ་ཡོང་།"]),
        ("my", ["ကလေး၏ ခွေး၊ ကြောင် ပြေးသည်။ ", "သူ အိပ်သည်။"]),
        ("hy", ["Ի՜նչ լավ է։ ", "Շունը վազում է։"]),
        ("ur", ["کتا بھاگا۔ ", "بلی سوئی۔"]),
        ("sat", ["ᱥᱮᱛᱟ ᱫᱟᱹᱲ᱾ ", "ᱯᱩᱥᱤ ᱜᱤᱛᱤᱡ᱾"]),
        ("mni", ["ꯍꯨꯏ ꯆꯦꯜꯂꯤ꯫ ", "ꯍꯧꯗꯣꯡ ꯇꯨꯝꯃꯤ꯫"]),
    ],
)
def test_each_scripts_own_stops_end_its_sentences(vocabulary, language, parts):
    ends = SentenceSplitter(language, vocabulary.subwords).sentence_ends("".join(parts))
    assert ends == list(accumulate(map(len, parts)))


@pytest.mark.parametrize("stop", ["፡፡", "::", "།", "། །", "។"])
def test_another_scripts_stop_becomes_the_targets(stop):
    vocabulary = SlotVocabulary(Tokenizer.train([("ሰው መጣ", "a man came")] * 9, 280), True)
    handler, options = TextHandler(vocabulary, "am", 256), TextOptions()
    parts = handler.take_apart(f"ሰው መጣ{stop} ሰው መጣ{stop}", options)
    ids = vocabulary.encode("a man came.")[:-1]
    written = (handler.write(part, ids, options) for part in parts if isinstance(part, Sentence))
    assert put_together(parts, written) == "a man came. a man came."


@pytest.mark.parametrize(
    ("line", "plain"),
    [("A ﬁsh ﬂies oﬀ.", "A fish flies off."), ("Ĳs is ſweet", "IJs is sweet"), ("A ｄｏｇ 𝐫𝐮𝐧𝐬.", "A dog runs.")],
)
def test_a_ligature_reads_as_its_letters(sentences, line, plain):
    assert sentences(line) == [plain]


def test_a_ligature_matches_a_term_and_stays_in_code(translate):
    found = translate("A ﬁsh sees `ﬁ` and ﺳﻼﻡ", glossary=Glossary({"fish": "Fisch"}))
    assert found == "ein Fisch sieht `ﬁ` und ﺳﻼﻡ"


@pytest.mark.parametrize(
    "marker",
    [
        "# ",
        "### ",
        "- ",
        "* ",
        "• ",
        "→ ",
        "> ",
        "> - ",
        "a) ",
        "(iv) ",
        "1. ",
        "2.1) ",
        "- [ ] ",
        "- [x] ",
        "1. [X] ",
        "(2) ",
        "-",
        "A. ",
        "—",
    ],
)
def test_a_list_marker_stays(translate, sentences, marker):
    assert sentences(f"{marker}A dog runs.") == ["A dog runs."]
    assert translate(f"  {marker}A dog runs.") == f"  {marker}ein Hund rennt."


@pytest.mark.parametrize("ending", ["", ".", ":", "?", "!", "?!", "...", "…", ";", ",", " -", " :)"])
def test_the_final_punctuation_stays(translate, ending):
    assert translate(f"A dog runs{ending}").replace(" :", ":") == f"ein Hund rennt{ending}".replace(" :", ":")


def test_the_models_own_mark_stays_if_it_means_the_same(translate):
    assert translate("A dog runs?", lambda _: "¿ein Hund rennt ?") == "¿ein Hund rennt ?"
    assert translate("A dog runs.", lambda _: "ein Hund rennt。") == "ein Hund rennt。"


@pytest.mark.parametrize(
    "span",
    [
        *("--dry-run", "--out=a/b", "-rf", "*.png *.jpg", "übersicht.pdf", "Main.java", "song.wav", ".gitignore"),
        *(r"\\server\share\dogs", "~/a/b", "../up", "example.org:8080/dogs", "example.org?dog=1", "localhost:80"),
        *("ball_size", "MAX_SIZE", "__init__", "getUserName", "iPhone", "os.path.join", "run()", "std::map", "C++"),
        *("550e8400-e29b-41d4-a716-446655440000", "a1b2c3d", "0x1F", "v2.10.3", "1.5e-3", "@anna.berg", "#dog-days"),
        *("@anna@example.org", "30 €", "30\u00a0€", "US$5", "CHF 1'250.50", "20 °C", "45 %", "5 km/h", "6'2\""),
        *("$t(common.ball)", "%#@balls@", "[[name]]", "[_1]", "'%s'", "``make all``", "<https://example.org/map>"),
        *("photos/summer/beach", "photos/2024", "src/main", "H₂O", "H~2~O", "5 m²", "#12"),
        *(r"\$x", r"\@bob", r"\#12", r"\{name\}", "&#123;&#123;"),
        *('<code class="sh">make the <b>dog</b> run</code>', "`the map <https://example.org>`_"),
    ],
)
def test_what_is_not_a_word_comes_back_whole(translate, span):
    assert translate(f"A man sees {span} on the grass.") == f"ein Mann sieht {span} auf der Gras."


@pytest.mark.parametrize(
    "words", ["and/or", "e.g.", "well-known", "can't", "Sa_ve", "_Open", "runs.The", "Lehrer*innen"]
)
def test_a_word_is_left_to_the_model(sentences, vocabulary, words):
    parts = TextHandler(vocabulary, "en", 256).take_apart(f"A dog {words} runs", TextOptions())
    assert not any(SLOT.search(part.source) for part in parts if isinstance(part, Sentence))


def test_a_capital_inside_a_word_is_ordinary_in_zulu(vocabulary):
    (sentence,) = TextHandler(vocabulary, "zu", 256).take_apart("Ngikhuluma isiZulu", TextOptions())
    assert sentence.source == "Ngikhuluma isiZulu"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(("**", "**"), ("_", "_"), ("~~", "~~"), ("(", ")"), ("“", "”"), ("[b]", "[/b]"), ("[", "][ref]")),
        *(
            ('<a title="a > b" href="/">', "</a>"),
            ("[", '](https://example.org/a_(b) "A title")'),
            ("<b><i>", "</i></b>"),
        ),
    ],
)
def test_markup_follows_its_words(translate, before, after):
    line = f"A {before}black dog{after} runs on the grass."
    assert translate(line, backwards) == f"Gras der auf rennt {before}Hund schwarz{after} ein."


FORMULAS = [
    *("H<sub>2</sub>O", "CO<sub>2</sub>", "C<sub>6</sub>H<sub>12</sub>O<sub>6</sub>", "Ca(OH)<sub>2</sub>"),
    *("10<sup>6</sup>", "1.5×10<sup>-3</sup>", "5 m<sup>2</sup>", "E=mc<sup>2</sup>", "Na<sup>+</sup>"),
    *("<sup>14</sup>C", "x<sub>i</sub>", "V<sub>max</sub>", "H<i><sub>2</sub></i>O"),
]


def as_codes(line):
    """The line as a document sends it."""
    numbers = count()
    sign = {"": CODE_SIGNS[Kind.OPEN], "/": CODE_SIGNS[Kind.CLOSE]}
    return re.sub(r"<(/?)\w+>", lambda tag: f"{sign[tag[1]]}{next(numbers)}{CODE_END}", line)


@pytest.mark.parametrize("written", [str, as_codes])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_stays_whole(translate, formula, written):
    assert translate(written(f"A man sees {formula} on grass."), backwards) == written(
        f"Gras auf {formula} sieht Mann ein."
    )


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("A dog<sup>1</sup> runs.", "ein Hund<sup>1</sup> rennt."),
        ("<b>A man sees H</b><sub>2</sub><b>O on grass.</b>", "<b>ein Mann sieht H</b><sub>2</sub><b>O auf Gras.</b>"),
        ("A <b>d</b>og runs.", "ein <b>Hund</b> rennt."),
        ("A d<b>og</b> runs.", "ein <b>Hund</b> rennt."),
        (r"A man sees \*a black dog\* on grass.", r"ein Mann sieht \*ein schwarz Hund\* auf Gras."),
    ],
)
def test_a_word_with_marks_on_it_is_still_translated(translate, line, wanted):
    assert translate(line) == wanted


def test_brackets_that_the_model_has_kept_stay_where_it_put_them(translate):
    assert translate("A man (in black) runs.", lambda _: "ein Mann rennt (schwarz).") == "ein Mann rennt (schwarz)."


def test_a_blocks_tags_end_a_sentence_and_an_entity_does_not_end_a_word(translate, sentences):
    assert translate("<li>A dog</li><li>A cat<br>runs</li>") == "<li>ein Hund</li><li>ein Katze<br>rennt</li>"
    assert sentences("A man&#39;s caf&eacute; &amp; dog") == ["A man's café &amp; dog"]


def test_a_wrapped_sentence_is_one_and_keeps_its_number_of_lines(translate, sentences):
    assert (
        translate("A black dog\nruns on the\n  green grass.", backwards)
        == "Gras grün der\nauf rennt Hund\n  schwarz ein."
    )
    for lines in ("dogs\ncats\nmen", "A dog runs.\nthe cat sleeps.", "The dogs:\n- a dog\n- a cat.", "A dog\n\nruns."):
        assert len(sentences(lines)) == len(list(filter(None, lines.split("\n"))))


@pytest.mark.parametrize(
    ("line", "found"),
    [
        *((text, []) for text in ("I can't", "I can’t", "an add-on", "re-add", "ball_size", "my_ball")),
        ("Phone", ["iPhone"]),
        ("Can l'ball ball's", ["Dose", "Kugel", "Kugel"]),
    ],
)
def test_a_term_matches_only_a_whole_word(line, found):
    glossary = Glossary({"can": "dose", "add": "hinzu", "ball": "Kugel", "phone": "iPhone"})
    assert sorted(span.text for span in glossary.find(line)) == found


TOKENS = [
    *WORDS,
    "Dog",
    "A",
    ". ",
    ", ",
    "\n",
    "<b>",
    "</b>",
    "<i>",
    "</i>",
    "<p>",
    "(",
    ")",
    '"',
    "**",
    "%s",
    "5",
    " ",
    " ",
]


@given(
    st.lists(st.sampled_from(TOKENS), max_size=25).map(" ".join),
    st.sampled_from([careless, backwards, str, lambda _: ""]),
)
def test_no_tag_or_placeholder_is_ever_lost(translate, line, model):
    def kept(text):
        return Counter(re.findall(r"</?\w>|%s|5|\n", text))

    assert kept(translate(line, model)) == kept(line)
