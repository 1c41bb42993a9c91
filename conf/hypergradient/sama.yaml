# A finite difference that allows for Adam's scaling of the step.
name: sama
