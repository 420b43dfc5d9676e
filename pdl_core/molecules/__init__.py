"""Molecules written as SMILES. Only `chemistry` needs RDKit, and only when it is called."""
