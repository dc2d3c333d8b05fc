"""The conditional autoencoder."""
