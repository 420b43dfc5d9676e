"""Figures as SVG text. Each function draws what it is given and computes no statistic."""
