"""Devices, memory and Adam, for the methods that use PyTorch."""
