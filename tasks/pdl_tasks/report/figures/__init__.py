"""Figures. Each function draws what it is given and computes no statistic."""
