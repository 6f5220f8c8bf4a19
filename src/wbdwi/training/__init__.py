"""Simulation, training and scoring."""
