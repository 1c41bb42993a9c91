"""From a command's overrides to the typed settings of a run, and the folder that it runs in."""
