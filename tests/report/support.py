from html.parser import HTMLParser

from tests.support import cli, numbered_pairs

PAIRS = numbered_pairs(40)


def report(capsys, *arguments):
    assert cli("report", *arguments) == 0
    return capsys.readouterr().out


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)
