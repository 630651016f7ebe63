"""What every network shares: the U-Net, the training loop and the optimiser."""
