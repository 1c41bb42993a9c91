"""From a trained model to translations and their scores; the model folder and exports."""
