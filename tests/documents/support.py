"""Small documents, and a translator whose work is easy to see."""

import io
import zipfile

import docx

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def shouting(lines):
    return [line.upper() for line in lines]


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en"><body>
<trans-unit id="new"><source>A <bpt id="1">&lt;b></bpt>dog<ept id="1">&lt;/b></ept> <x id="2"/></source>\
<note>n</note></trans-unit>
<trans-unit id="human"><source>Cat</source><target>Katze</target></trans-unit>
<trans-unit id="name"><source>Anna</source><target state="final">Anna</target></trans-unit>
<trans-unit id="copy"><source>Man</source><target state="new">Man</target></trans-unit>
<trans-unit id="draft"><source>Boy</source><target state="needs-translation">Bub</target></trans-unit>
<group translate="no"><trans-unit id="no"><source>Kept</source></trans-unit></group>
<trans-unit id="half"><source>One. Two.</source>
<seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
<target><mrk mtype="seg" mid="1">Eins.</mrk> <mrk mtype="seg" mid="2"/></target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en"><file id="f"><unit id="u">
<segment><source>A <ph id="1"/> dog <mrk id="m" translate="no">kept</mrk></source></segment>
<ignorable><source> </source></ignorable>
<segment state="reviewed"><source>Cat</source><target>Katze</target></segment></unit></file></xliff>"""


def word_file(body):
    empty, output = io.BytesIO(), io.BytesIO()
    docx.Document().save(empty)
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(output, "w") as archive:
        for name in source.namelist():
            own = f"<w:document {W}><w:body>{body}</w:body></w:document>"
            archive.writestr(name, own if name == "word/document.xml" else source.read(name))
    return output.getvalue()


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr>{text if '<' in text else f'<w:t>{text}</w:t>'}</w:r>"


def field(instruction, result):
    marks = [f'<w:fldChar w:fldCharType="{kind}"/>' for kind in ("begin", "separate", "end")]
    return "".join(map(run, [marks[0], f"<w:instrText>{instruction}</w:instrText>", marks[1], result, marks[2]]))
