"""The parts of the search that need no Betty: stages, perturbations and discrepancies."""
