"""Tiny random models of the real transformers classes, with tokenisers learned from generated text."""

import io
import json
import random

import sentencepiece
import torch
import transformers

WORDS = {"the": "der", "a": "ein", "dog": "Hund", "cat": "Katze", "man": "Mann", "runs": "rennt", "sees": "sieht"}
WORDS |= {"black": "schwarz", "green": "grün", "grass": "Gras", "on": "auf", "in": "im", "and": "und", "big": "groß"}
FAMILIES = ("t5", "madlad", "marian", "marian_to_many", "m2m_100", "nllb")

_SIZES = {"d_model": 32, "max_position_embeddings": 128, "init_std": 0.3}
for _side in ("encoder", "decoder"):
    _SIZES |= {f"{_side}_layers": 1, f"{_side}_attention_heads": 2, f"{_side}_ffn_dim": 48}


def sentence_pairs(count, seed=0):
    rng = random.Random(seed)
    lines = [rng.choices(list(WORDS), k=rng.randint(3, 7)) for _ in range(count)]
    return [(f"A {' '.join(line)}.", f"Ein {' '.join(map(WORDS.get, line))}.") for line in lines]


def build(family, folder):
    folder.mkdir(parents=True)
    text = [side for pair in sentence_pairs(200) for side in pair] + ["translate English to German: X0123456789,?!"] * 9
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=(spm := io.BytesIO()), vocab_size=70, character_coverage=1,
        hard_vocab_limit=False, minloglevel=2,
    )  # fmt: skip
    (path := folder.with_suffix(".spm")).write_bytes(spm.getvalue())
    learned = sentencepiece.SentencePieceProcessor(model_file=str(path))
    pieces = {learned.id_to_piece(n): learned.get_score(n) for n in range(3, len(learned))}
    torch.manual_seed(0)
    for part in {"t5": _t5, "madlad": _t5, "m2m_100": _m2m, "nllb": _m2m}.get(family, _marian)(
        family, str(path), pieces
    ):
        part.save_pretrained(folder)
    return folder


def _vocabulary(path, tokens):
    with open(f"{path}.json", "w") as file:  # noqa: PTH123
        json.dump({token: index for index, token in enumerate(tokens)}, file)
    return file.name


def _t5(family, path, pieces):
    pieces |= dict.fromkeys(["<2de>", "<2ha>", "<2zh_Hant>", "<2translate>"] * (family == "madlad"), 0)
    tokenizer = transformers.T5Tokenizer([("<pad>", 0), ("</s>", 0), ("<unk>", 0), *pieces.items()], extra_ids=0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 2, "initializer_factor": 1.5}
    config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    config.task_specific_params = {"translation_en_to_de": {}, "translation_en_to_fr": {}} if family == "t5" else {}
    model = transformers.T5ForConditionalGeneration(config)
    model.get_input_embeddings().weight.detach()[0] *= 0.1  # or it would only repeat its start token
    return tokenizer, model


def _marian(family, path, pieces):
    targets = [">>deu<<", ">>nld<<"] * (family == "marian_to_many")
    vocabulary = _vocabulary(path, ["</s>", "<unk>", *targets, *pieces, "<pad>"])
    tokenizer = transformers.MarianTokenizer(path, path, vocabulary, None, "en", "gmw" if targets else "de")
    pad = tokenizer.pad_token_id
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0, "forced_eos_token_id": 0}
    model = transformers.MarianMTModel(transformers.MarianConfig(vocab_size=pad + 1, **ids, **_SIZES))
    model.generation_config.update(num_beams=4, bad_words_ids=[[pad]])
    return tokenizer, model


def _m2m(family, path, pieces):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *pieces]
    if family == "nllb":
        tokenizer = transformers.NllbTokenizer({token: index for index, token in enumerate(tokens)}, [])
    else:
        tokenizer = transformers.M2M100Tokenizer(_vocabulary(path, tokens), path)
    config = transformers.M2M100Config(vocab_size=len(tokens) + 210, **_SIZES)
    model = transformers.M2M100ForConditionalGeneration(config)
    model.get_input_embeddings().weight.detach()[len(tokens) :] *= 0.1  # or it would write only the languages' tokens
    return tokenizer, model
