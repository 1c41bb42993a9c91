"""The parts of the search that need no Betty: stages, architecture weights, perturbations and distances."""
