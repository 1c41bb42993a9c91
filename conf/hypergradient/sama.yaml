# A finite difference that accounts for Adam's scaling of the step. It treats Muon's update as a rescaling.
name: sama
