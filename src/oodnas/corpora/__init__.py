"""From the corpora that a run names to prepared data: finding, fetching, checking, cleaning and splitting."""
