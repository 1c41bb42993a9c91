"""`oodnas serve`: LibreTranslate's API and a web page. Start reading at `app.py`."""
