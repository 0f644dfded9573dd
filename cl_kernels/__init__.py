"""Mako templates of the OpenCL kernels, shipped as package data."""
