"""Search for Transformer architectures that translate well outside their training domain.

>>> import oodnas
>>> run = oodnas.run("data=demo", "search=pdarts")
>>> translator = run.translator()  # or, later, oodnas.load(run.folder)
>>> translator.translate(["Save the file."])
>>> oodnas.evaluate(translator, "corpus/chat")["chrf"]
"""

from oodnas.cli.api import Run, evaluate, learn, load, run, translate_file
from oodnas.errors import OodnasError

__version__ = "0.2.0"
__all__ = ["OodnasError", "Run", "__version__", "evaluate", "learn", "load", "run", "translate_file"]
