"""Word documents keep their formatting, fields and links."""

import io
import re
import zipfile

import docx

from tests.documents.support import field, run, shouting, word_file


def test_words_runs_are_joined_and_its_fields_links_and_text_boxes_are_kept(translated):
    split = (
        run("A do")
        + '<w:proofErr w:type="spellStart"/>'
        + run("g is ", '<w:lang w:val="en-GB"/>')
        + run("big", "<w:b/>")
    )
    link = f'<w:hyperlink w:anchor="a">{run("link")}</w:hyperlink>'
    box = run(f"<w:pict><w:txbxContent><w:p>{run('boxed')}</w:p></w:txbxContent></w:pict>")
    body = f"<w:p>{split}{run('<w:tab/>')}{link}{field('PAGE', 'iv')}{field('HYPERLINK a', 'here')}{box}</w:p>"
    seen = []
    found = translated("a.docx", word_file(body), lambda lines: seen.extend(lines) or shouting(lines))
    assert seen[0].startswith("A dog is ")
    xml = zipfile.ZipFile(io.BytesIO(found)).read("word/document.xml").decode()
    assert re.sub("<[^>]*>", "", xml).strip() == "A DOG IS BIGLINKPAGEivHYPERLINK aHEREBOXED"
    (paragraph,) = docx.Document(io.BytesIO(found)).paragraphs
    assert [one.text for one in paragraph.runs if one.bold] == ["BIG"]
    assert [one.text for one in paragraph.hyperlinks] == ["LINK"]
    assert re.findall('fldCharType="(.)', xml) == list("bsebse")


def test_a_forms_blank_stays_underlined(translated):
    blank = run(f'<w:t xml:space="preserve">{" " * 20}</w:t>', '<w:u w:val="single"/>')
    body = f"<w:p>{run('Name')}{blank}{run('Date')}</w:p>"
    (paragraph,) = docx.Document(io.BytesIO(translated("a.docx", word_file(body)))).paragraphs
    assert [(one.text, one.underline) for one in paragraph.runs] == [("NAME", None), (" " * 20, True), ("DATE", None)]
