"""Paper A: methods that turn a recording's cooling curves into at most 32 images."""

from thermolib.enhance.autoencoders import CAET, DAT, DCAE, Autoencoder, MaskedCAAE
from thermolib.enhance.classical import PPT, TSR, Raw
from thermolib.enhance.method import Method
from thermolib.enhance.pca import PCA
