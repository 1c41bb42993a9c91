"""Print the demo's training pairs as JSON lines, for a machine that has no network."""

import json

from oodnas.config.request import compose_settings
from oodnas.corpora.sources import open_source

if __name__ == "__main__":
    data = compose_settings(["data=demo", "out=unused"]).data
    for source, target in open_source(data.train[0], data.src, data.tgt).pairs():
        print(json.dumps({data.src: source, data.tgt: target}))
