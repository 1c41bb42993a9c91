import pytest

from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import format_of_file, read_document, translate_document
from tests.documents.support import shouting


@pytest.fixture
def translated(tmp_path):
    def translated(name, content, translate=shouting, asked=None):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        document = read_document(InputFile(path), format_of_file(InputFile(path), asked), ("en", "de"))
        result = translate_document(document, translate)
        return result if isinstance(content, bytes) else result.decode()

    return translated
