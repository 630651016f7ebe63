"""What every network shares: the U-Net, the training loop and the optimiser."""

from thermolib.nn.training import count_weights, optimise, seeded, trained
from thermolib.nn.unet import UNet
